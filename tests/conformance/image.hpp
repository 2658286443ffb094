// A model of a tensor's memory and layout, and its twin on a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "conformance/reference.hpp"
#include "tenon/tensor.hpp"

namespace tenon::test {

using Dims = std::vector<std::int64_t>;

std::int64_t product(const Dims& extents);

/// Steps `index` in row-major order. False once it has passed the end.
bool advance(Dims& index, const Dims& shape);

struct Layout {
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
  /// Bytes by which the memory is moved off its alignment, where the host can address it.
  std::size_t skew = 0;

  /// The elements of memory that it needs.
  std::int64_t reach() const;
  std::int64_t position(const Dims& index) const;
};

/// Row-major.
Layout dense(const Dims& shape, std::int64_t offset = 0);

/// Axis `i` of the result is `axes[i]`.
Layout permuted(const Layout& layout, const Dims& axes);

/// Bytes on the host, which start as poison.
class Image {
 public:
  static constexpr std::uint8_t poison = 0xA5;

  /// Wider than any vector, and a whole number of any element.
  static constexpr std::size_t guard_bytes = 128;

  /// Sources have no guard bytes, so that AddressSanitizer sees a read past their end.
  enum class Guards { none, both_ends };

  Image(const Format& format, std::int64_t count, Guards guards = Guards::none);

  Code get(const Format& format, std::int64_t position) const;
  void set(const Format& format, std::int64_t position, Code code);

  /// Sets each of `count` elements to `codes[position % codes.size()]`.
  void repeat(const Format& format, std::int64_t count, const std::vector<Code>& codes);

  std::size_t start;  ///< The byte of element 0.
  std::vector<std::uint8_t> bytes;
};

/// A copy of an image in a device's memory.
class Resident {
 public:
  Resident(const Image& image, Device device, std::size_t skew = 0);

  /// Valid while this is.
  Tensor view(const Format& format, const Layout& layout) const;

  /// Into an image of the same size.
  void download(Image& image) const;

 private:
  std::size_t start_;
  Tensor bytes_;
};

}  // namespace tenon::test
