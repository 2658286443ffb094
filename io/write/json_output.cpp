#include "write/json_output.hpp"

#include "errors.hpp"
#include "formats/json.hpp"
#include "transfer/parts.hpp"

namespace tenon::io {

void JsonOutput::append(std::string_view text) {
  held_ += text;
  if (size() > max_json_bytes) {
    fail<std::invalid_argument>(job_.label, "the {} would be over the limit of 100 MB", role_);
  }
  if (held_.size() >= host_piece_bytes) flush();
}

void JsonOutput::flush() {
  file_.write(start_ + written_, std::as_bytes(std::span(held_)));
  written_ += held_.size();
  held_.clear();
}

}  // namespace tenon::io
