// Writing into tensors. A destination that is read-only, or that overlaps itself, is refused.
// Bytes between its elements are never written. Two four-bit views that share a byte must not be
// written at the same time.
#pragma once

#include <cstddef>
#include <span>

#include "tenon/tensor.hpp"

namespace tenon {

/// Returns when a host source may be changed and a host destination is filled.
/// Between any devices, dtypes and layouts; the shapes must be equal. If the two overlap, the
/// result is that of reading the whole source first, which takes a temporary of its size.
TENON_API void copy(const Tensor& source, const Tensor& destination, CopyOptions options = {});
TENON_API void copy(const Tensor& source, const Tensor& destination, const Stream& stream,
                    CopyOptions options = {});

/// As `copy`, but it may return while a device still reads or writes host memory. Tenon's own later
/// uses wait by themselves; pointers that you already hold must wait for the event.
TENON_API Event copy_async(const Tensor& source, const Tensor& destination,
                           const Stream& stream = {}, CopyOptions options = {});

/// `value` is rounded as by a copy. One that does not fit the dtype is a `std::overflow_error`.
TENON_API void fill(const Tensor& destination, Scalar value);
TENON_API void fill(const Tensor& destination, Scalar value, const Stream& stream);

/// Row-major elements in host memory, at any alignment: a message, say, or part of a file.
class ITensorBlob {
 public:
  virtual DType dtype() const = 0;
  virtual Shape shape() const = 0;
  virtual std::span<const std::byte> bytes() const = 0;

 protected:
  ~ITensorBlob() = default;
};

/// As `copy`. The blob must have exactly the bytes that its dtype and shape need.
TENON_API void copy_from_blob(const ITensorBlob& source, const Tensor& destination,
                              CopyOptions options = {});

}  // namespace tenon
