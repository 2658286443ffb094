// Where elements lie in a storage.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "storage/storage.hpp"
#include "tenon/plugin/tensor.hpp"

namespace tenon::detail {

/// An operand, less its strides.
struct Location {
  Elements elements(const std::int64_t* strides = nullptr) const {
    return {dtype, storage != nullptr ? storage->handle : nullptr, offset, strides};
  }

  Storage* storage;  ///< Null if the operand is absent.
  DType dtype;
  std::int64_t offset;
};

/// The byte that holds the element at `position`.
constexpr std::int64_t byte_of(DType dtype, std::int64_t position) {
  return is_packed(dtype) ? position >> 1 : position * (bits_of(dtype) / 8);
}

/// Bytes [begin, end) of an allocation.
struct ByteRange {
  std::int64_t begin;
  std::int64_t end;

  std::int64_t size() const { return end - begin; }
};

/// Of the elements at `first` to `last`, inclusive.
constexpr ByteRange bytes_of(DType dtype, std::int64_t first, std::int64_t last) {
  return {byte_of(dtype, first), byte_of(dtype, last) + (bits_of(dtype) + 7) / 8};
}

/// The first to the last byte of a layout that is not empty.
inline ByteRange byte_range(const Location& place, std::span<const std::int64_t> shape,
                            const std::int64_t* strides) {
  std::int64_t first = place.offset;
  std::int64_t last = place.offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t distance = (shape[axis] - 1) * strides[axis];
    first += std::min<std::int64_t>(distance, 0);
    last += std::max<std::int64_t>(distance, 0);
  }
  return bytes_of(place.dtype, first, last);
}

/// Counts a broadcast element once.
inline double distinct_bytes(DType dtype, std::span<const std::int64_t> shape,
                             const std::int64_t* strides) {
  double bytes = bits_of(dtype) / 8.0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 0) bytes *= static_cast<double>(shape[axis]);
  }
  return bytes;
}

}  // namespace tenon::detail
