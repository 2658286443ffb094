// A tensor as plain data.
#pragma once

#include <cstdint>

#include "tenon/plugin/abi.hpp"
#include "tenon/plugin/dtype.hpp"

namespace tenon {

/// Element `index` lies `offset + sum(index[axis] * strides[axis])` elements into `memory`.
struct Elements {
  DType dtype = DType::f32;
  void* memory = nullptr;  ///< A resource's handle, or one that was wrapped and may be misaligned.
  std::int64_t offset = 0;
  const std::int64_t* strides = nullptr;
};

struct TensorDescription {
  std::uint32_t struct_size = sizeof(TensorDescription);
  std::int32_t rank = 0;
  const std::int64_t* shape = nullptr;
  Elements elements;  ///< Null strides mean row-major.
  bool read_only = false;
};

/// Implemented by the core's tensors, and by containers of your own that you `wrap`.
class ITensor {
 public:
  /// What `description` points to must stay valid and in place for as long as this object.
  virtual void describe(TensorDescription* description) const noexcept = 0;

 protected:
  ~ITensor() = default;
};

}  // namespace tenon
