// A short list of 64-bit integers: extents, strides, axes or an index.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "tenon/export.hpp"

namespace tenon {

/// Up to `inline_rank` values need no heap allocation. `{}` is the shape of a scalar.
class TENON_API Shape {
 public:
  using value_type = std::int64_t;
  static constexpr std::size_t inline_rank = 6;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> values) { assign(values.begin(), values.size()); }
  Shape(std::span<const std::int64_t> values) { assign(values.data(), values.size()); }
  Shape(const std::vector<std::int64_t>& values) { assign(values.data(), values.size()); }
  Shape(const Shape& other) : size_(other.size_) {
    if (other.is_inline()) {
      std::memcpy(inline_, other.inline_, sizeof inline_);
    } else {
      assign(other.data_, size_);
    }
  }
  Shape(Shape&& other) noexcept { take(other); }
  ~Shape() { free_heap(); }

  Shape& operator=(const Shape& other) { return *this = Shape(other); }
  Shape& operator=(Shape&& other) noexcept {
    if (this != &other) {
      free_heap();
      take(other);
    }
    return *this;
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

  std::int64_t* data() noexcept { return data_; }
  const std::int64_t* data() const noexcept { return data_; }
  std::int64_t* begin() noexcept { return data(); }
  std::int64_t* end() noexcept { return data() + size_; }
  const std::int64_t* begin() const noexcept { return data(); }
  const std::int64_t* end() const noexcept { return data() + size_; }
  std::int64_t& operator[](std::size_t position) noexcept { return data()[position]; }
  std::int64_t operator[](std::size_t position) const noexcept { return data()[position]; }
  std::int64_t back() const noexcept { return data()[size_ - 1]; }

  void insert(std::size_t position, std::int64_t value);
  void erase(std::size_t position) noexcept;
  void push_back(std::int64_t value) { insert(size_, value); }

  /// The product of the values. Throws for a negative one, or a product above 2^63 - 1.
  std::int64_t numel() const;

  std::vector<std::int64_t> to_vector() const { return {begin(), end()}; }

  friend bool operator==(const Shape& left, const Shape& right) noexcept {
    if (left.size_ != right.size_) return false;
    for (std::size_t i = 0; i < left.size_; ++i) {
      if (left[i] != right[i]) return false;
    }
    return true;
  }

 private:
  bool is_inline() const noexcept { return data_ == inline_; }

  void free_heap() noexcept {
    if (!is_inline()) delete[] data_;
  }

  void assign(const std::int64_t* values, std::size_t count) {
    size_ = count;
    if (count > inline_rank) {
      data_ = new std::int64_t[count];
      std::memcpy(data_, values, count * sizeof *values);
      return;
    }
    // The fixed bound keeps compilers from calling memcpy for a few words.
    for (std::size_t i = 0; i < inline_rank; ++i) inline_[i] = i < count ? values[i] : 0;
  }

  void take(Shape& other) noexcept {
    std::memcpy(inline_, other.inline_, sizeof inline_);
    data_ = other.is_inline() ? inline_ : other.data_;
    size_ = other.size_;
    other.data_ = other.inline_;
    other.size_ = 0;
  }

  std::int64_t* data_ = inline_;
  std::size_t size_ = 0;
  std::int64_t inline_[inline_rank] = {};
};

/// As "[2, 3]".
TENON_API std::string to_string(const Shape& shape);
TENON_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace tenon
