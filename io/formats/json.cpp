#include "formats/json.hpp"

#include <istream>
#include <nlohmann/json.hpp>
#include <streambuf>

#include "errors.hpp"

namespace tenon::io {
namespace {

using nlohmann::json;

constexpr std::size_t json_buffer_bytes = 64 << 10;

class SourceBuffer final : public std::streambuf {
 public:
  SourceBuffer(const Source& source, std::uint64_t offset, std::uint64_t length)
      : source_(source), next_(offset), end_(offset + length) {}

 private:
  int_type underflow() override {
    chunk_.resize(std::min<std::uint64_t>(end_ - next_, json_buffer_bytes));
    if (chunk_.empty()) return traits_type::eof();
    source_.read(next_, std::as_writable_bytes(std::span(chunk_)));
    next_ += chunk_.size();
    setg(chunk_.data(), chunk_.data(), chunk_.data() + chunk_.size());
    return traits_type::to_int_type(chunk_.front());
  }

  const Source& source_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::string chunk_;
};

/// Passes the library's events on. Each returns whether to go on, and a visitor stops by throwing.
struct Events {
  bool start_object(std::size_t /*size*/) { return visitor.start_object(), descend(); }
  bool start_array(std::size_t /*size*/) { return visitor.start_array(), descend(); }
  bool end_object() { return --visitor.depth, visitor.end_object(), true; }
  bool end_array() { return --visitor.depth, true; }
  bool key(std::string& text) { return visitor.key(text), true; }
  bool string(std::string& text) { return visitor.string(text), true; }
  bool number_unsigned(std::uint64_t value) { return visitor.whole_number(value), true; }
  bool null() { return visitor.null(), true; }
  bool boolean(bool /*value*/) { return visitor.other(), true; }
  bool number_integer(std::int64_t /*value*/) { return visitor.other(), true; }
  bool number_float(double /*value*/, const std::string& /*text*/) { return visitor.other(), true; }
  bool binary(json::binary_t& /*value*/) { return visitor.other(), true; }

  bool descend() {
    if (++visitor.depth <= max_nesting) return true;
    fail(label, "the {} nests deeper than {} levels", role, max_nesting);
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& error) {
    // Keeps the cause alone: the library adds line numbers, and the bad token however long it is.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(0, 200);
    if (const auto dash = reason.find(" - "); dash != std::string_view::npos) {
      reason.remove_prefix(dash + 3);
    }
    fail(label, "the {} is not valid JSON at byte {}: {}", role, offset + position - 1, reason);
  }

  JsonVisitor& visitor;
  std::string_view label;
  std::string_view role;
  std::uint64_t offset;
};

}  // namespace

void parse_json(const Source& source, std::uint64_t offset, std::uint64_t length,
                std::string_view role, JsonVisitor& visitor) {
  SourceBuffer buffer(source, offset, length);
  std::istream stream(&buffer);
  Events events{visitor, source.label(), role, offset};
  json::sax_parse(stream, &events);
}

bool is_utf8(std::string_view text) try {
  return !json(text).dump().empty();
} catch (const json::type_error&) {
  return false;
}

std::string json_string(std::string_view label, std::string_view text, std::string_view kind,
                        std::string_view owner) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail<std::invalid_argument>(label, "{} {} has text that is not UTF-8", kind, quote(owner));
  }
}

void write_json_string(std::string_view label, std::string_view text, std::string_view kind,
                       std::string_view owner, const TextSink& append) {
  append("\"");
  while (!text.empty()) {
    std::size_t end = std::min(text.size(), json_buffer_bytes);
    while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;  // Keeps a character whole.
    const std::string quoted = json_string(label, text.substr(0, end), kind, owner);
    append(std::string_view(quoted).substr(1, quoted.size() - 2));
    text.remove_prefix(end);
  }
  append("\"");
}

}  // namespace tenon::io
