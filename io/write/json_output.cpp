#include "write/json_output.hpp"

#include "errors.hpp"
#include "formats/json.hpp"
#include "transfer/parts.hpp"

namespace tenon::io {

void JsonOutput::append(std::string_view text) {
  pending_ += text;
  if (size() > max_json_bytes) {
    fail<std::invalid_argument>(job_.label, "the {} would be over the limit of 100 MB", role_);
  }
  if (pending_.size() >= host_chunk_bytes) flush();
}

void JsonOutput::flush() {
  file_.write(start_ + written_, std::as_bytes(std::span(pending_)));
  written_ += pending_.size();
  pending_.clear();
}

}  // namespace tenon::io
