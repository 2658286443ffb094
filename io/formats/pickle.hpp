// Python's pickles, as a graph of plain values. Nothing is run: a call is only recorded.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::io {

inline constexpr std::string_view ordered_dict = "collections.OrderedDict";

struct PickleValue {
  enum class Kind {
    none,
    boolean,
    integer,
    unsigned_integer,  ///< From 2^63 on. `integer` has its bits.
    real,
    string,
    name,        ///< Of a class or a function: `text` is "module.attribute".
    list,        ///< Or a tuple.
    dict,        ///< `items` are keys and values in turn. An OrderedDict is one too.
    call,        ///< `items` are a name and a list of arguments.
    persistent,  ///< `items` is the id of something that is stored outside the pickle.
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text{};
  std::vector<const PickleValue*> items{};
};

/// Throws for a pickle that is more than a state dict, and says how to convert it.
[[noreturn]] void fail_unsupported_pickle(std::string_view label, std::string_view reason);

/// The values may share items, and may form cycles.
class Pickle {
 public:
  /// `bytes` must outlive this. A name is refused unless `is_known` says so.
  Pickle(std::string_view label, std::string_view bytes, bool (*is_known)(std::string_view));

  const PickleValue& root() const { return *root_; }

 private:
  class Parser;

  std::deque<PickleValue> values_;
  std::set<std::string> names_;
  const PickleValue* root_ = nullptr;
};

}  // namespace tenon::io
