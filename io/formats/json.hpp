// JSON as a stream of events. A document tree would take several times the text's memory, and
// would hide a name that is given twice.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "storage/source.hpp"

namespace tenon::io {

inline constexpr std::uint64_t max_json_bytes = 100'000'000;
inline constexpr int max_nesting = 64;

class JsonVisitor {
 public:
  virtual void start_object() = 0;
  virtual void key(std::string_view text) = 0;
  virtual void end_object() {}
  virtual void start_array() { other(); }
  /// `text` may be moved from.
  virtual void string(std::string& text) = 0;
  virtual void whole_number(std::uint64_t /*value*/) { other(); }
  virtual void null() { other(); }
  /// Any value that has no method of its own.
  virtual void other() = 0;

  /// The objects and arrays around the event, less one that it starts or ends.
  int depth = 0;

 protected:
  ~JsonVisitor() = default;
};

/// Parses a range of `source`, which errors call "the `role`".
void parse_json(const Source& source, std::uint64_t offset, std::uint64_t length,
                std::string_view role, JsonVisitor& visitor);

bool is_utf8(std::string_view text);

/// `text`, in quotes and escaped. Throws unless it is UTF-8, naming the `kind` of its `owner`.
std::string json_string(std::string_view label, std::string_view text, std::string_view kind,
                        std::string_view owner);

using TextSink = std::function<void(std::string_view)>;

/// As `json_string`, a little at a time, for text that may be most of a header.
void write_json_string(std::string_view label, std::string_view text, std::string_view kind,
                       std::string_view owner, const TextSink& append);

}  // namespace tenon::io
