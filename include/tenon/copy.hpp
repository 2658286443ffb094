// Writing into tensors. A destination that is read-only, or that overlaps itself, is refused.
#pragma once

#include <cstddef>
#include <span>

#include "tenon/tensor.hpp"

namespace tenon {

/// Between any devices, dtypes and layouts; the shapes must be equal. If the two overlap, the
/// result is that of reading the whole source first.
TENON_API void copy(const Tensor& source, const Tensor& destination, CopyOptions options = {});

/// `value` is converted as by a copy.
TENON_API void fill(const Tensor& destination, Scalar value);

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
