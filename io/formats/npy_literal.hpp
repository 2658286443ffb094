// The header of an .npy file: a Python dictionary, which is parsed and never evaluated.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "errors.hpp"
#include "tenon/plugin/abi.hpp"

namespace tenon::io {

struct NpyHeader {
  std::string_view descr;  ///< A string's contents, or a structured dtype's whole list.
  bool fortran_order = false;
  std::vector<std::int64_t> shape;
};

class NpyLiteral {
 public:
  /// `name` is the tensor's. The result points into `text`.
  static NpyHeader parse(std::string_view label, std::string_view name, std::string_view text) {
    return NpyLiteral(label, name, text).dictionary();
  }

 private:
  NpyLiteral(std::string_view label, std::string_view name, std::string_view text)
      : label_(label), name_(name), rest_(text) {}

  NpyHeader dictionary() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::int64_t>> shape;
    expect("{");
    until("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !descr) {
        descr = peek() == '[' ? list() : string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = take("True");
        if (!*fortran_order && !take("False")) refuse("True or False");
      } else if (key == "shape" && !shape) {
        shape = extents();
      } else {
        refuse(keys);
      }
    });
    if (!descr || !fortran_order || !shape) refuse(keys);
    if (peek() != '\0') refuse("nothing after the dictionary");
    return {*descr, *fortran_order, std::move(*shape)};
  }

  std::vector<std::int64_t> extents() {
    std::vector<std::int64_t> shape;
    expect("(");
    until(")", [&] {
      std::int64_t extent = -1;
      peek();
      const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (extent < 0 || shape.size() == max_rank) refuse("at most 64 extents from 0 to 2^63 - 1");
      rest_.remove_prefix(parsed.ptr - rest_.data());
      take("L");  // From Python 2.
      shape.push_back(extent);
    });
    return shape;
  }

  /// Escapes are left as they are: no key or dtype that Tenon knows has one.
  std::string_view string() {
    const char mark = peek();
    if (mark != '\'' && mark != '"') refuse("a string");
    std::size_t end = 1;
    while (end < rest_.size() && rest_[end] != mark) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) refuse("the end of a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  std::string_view list() {
    const std::string_view start = rest_;
    int depth = 0;
    do {
      const char next = peek();
      if (next == '\0') refuse("the end of a list");
      if (next == '\'' || next == '"') {
        string();
        continue;
      }
      if (next == '[' || next == '(') ++depth;
      if (next == ']' || next == ')') --depth;
      if (depth > max_rank) refuse("at most 64 levels of nesting");
      rest_.remove_prefix(1);
    } while (depth > 0);
    return start.substr(0, start.size() - rest_.size());
  }

  /// Items with commas between them, and perhaps one after.
  template <class Item>
  void until(std::string_view closer, const Item& item) {
    while (!take(closer)) {
      item();
      if (!take(",")) return expect(closer);
    }
  }

  /// The next character that is not white space, or 0 at the end.
  char peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty() ? '\0' : rest_.front();
  }

  bool take(std::string_view token) {
    peek();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(quote(token));
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail(label_, "the header of tensor {} is malformed: expected {}, at {}", quote(name_), expected,
         quote(rest_.substr(0, 20)));
  }

  static constexpr std::string_view keys = "the keys descr, fortran_order and shape, once each";

  std::string_view label_;
  std::string_view name_;
  std::string_view rest_;
};

}  // namespace tenon::io
