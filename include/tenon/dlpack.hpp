// Sharing tensors with other libraries, without a copy. This header needs DLPack's, 1.1 or later.
//
// What the other side cannot take is a `std::invalid_argument`.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "tenon/create.hpp"

#if DLPACK_MAJOR_VERSION != 1 || DLPACK_MINOR_VERSION < 1
#error "tenon/dlpack.hpp needs DLPack 1.1 or a later 1.x"
#endif

namespace tenon {

/// `DLManagedTensor` is the form from before DLPack 1.0, which has no read-only flag.
template <class T>
concept ManagedDLTensor =
    std::is_same_v<T, DLManagedTensorVersioned> || std::is_same_v<T, DLManagedTensor>;

/// With one lane.
constexpr DLDataType dlpack_dtype(DType dtype) {
  const auto with = [&](DLDataTypeCode code) {
    return DLDataType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits_of(dtype)),
                      1};
  };
  switch (dtype) {
    case DType::boolean: return with(kDLBool);
    case DType::f4_e2m1: return with(kDLFloat4_e2m1fn);
    case DType::f8_e4m3: return with(kDLFloat8_e4m3fn);
    case DType::f8_e5m2: return with(kDLFloat8_e5m2);
    case DType::f8_e4m3fnuz: return with(kDLFloat8_e4m3fnuz);
    case DType::f8_e5m2fnuz: return with(kDLFloat8_e5m2fnuz);
    case DType::f8_e8m0: return with(kDLFloat8_e8m0fnu);
    case DType::bf16: return with(kDLBfloat);
    default:
      if (is_integer(dtype)) return with(is_signed(dtype) ? kDLInt : kDLUInt);
      return with(is_complex(dtype) ? kDLComplex : kDLFloat);
  }
}

/// Only `cpu`, `cuda` and `opencl` devices have one.
inline DLDevice dlpack_device(Device device) {
  if (device.backend() == "cpu") return {kDLCPU, 0};
  if (device.backend() == "cuda") return {kDLCUDA, device.index()};
  if (device.backend() == "opencl") return {kDLOpenCL, device.index()};
  throw std::invalid_argument("DLPack has no device type for " + device.name() +
                              "; move the tensor to the cpu first");
}

/// Pinned host memory belongs to the cpu, and managed memory to its GPU.
inline Device from_dlpack(DLDevice place) {
  switch (place.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return {};
    case kDLCUDA:
    case kDLCUDAManaged: return device("cuda:" + std::to_string(place.device_id));
    case kDLOpenCL: return device("opencl:" + std::to_string(place.device_id));
    default:
      throw std::invalid_argument("from_dlpack: Tenon has no backend for DLPack's device type " +
                                  std::to_string(place.device_type));
  }
}

namespace detail::dlpack {

[[noreturn]] inline void refuse_import(const std::string& reason) {
  throw std::invalid_argument("from_dlpack: " + reason);
}

[[noreturn]] inline void refuse_export(const Tensor& tensor, const char* reason) {
  throw std::invalid_argument("to_dlpack: " + describe(tensor.dtype(), tensor.shape()) + reason);
}

struct CallDeleter {
  template <class Managed>
  void operator()(Managed* managed) const noexcept {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

/// The dtype of each lane. Only four-bit types may have two.
inline DType dtype_of(DLDataType type) {
  for (const DType dtype : all_dtypes) {
    const DLDataType own = dlpack_dtype(dtype);
    if (own.code != type.code || own.bits != type.bits) continue;
    if (type.lanes == 1 || (type.lanes == 2 && is_packed(dtype))) return dtype;
  }
  refuse_import("Tenon has no dtype for type code " + std::to_string(type.code) + " with " +
                std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) + " lanes");
}

/// Whether every row of a four-bit tensor is a run of whole bytes.
inline bool has_whole_pairs(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.empty() || shape.back() % 2 != 0) return false;
  if (tensor.numel() == 0) return true;
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    if (shape[axis] > 1 && tensor.strides()[axis] % 2 != 0) return false;
  }
  return tensor.strides().back() == 1;
}

/// A device's address must be that of its lowest element, which negative strides put before `data`.
/// The arithmetic may wrap around; `wrap` then refuses the layout.
inline void* start_at_lowest(std::uintptr_t data, const Shape& shape, DType dtype,
                             WrapOptions& options) {
  std::uint64_t before = 0;
  for (std::size_t axis = 0; options.strides && axis < shape.size(); ++axis) {
    const std::int64_t stride = (*options.strides)[axis];
    if (stride < 0 && shape[axis] > 1) before -= std::uint64_t(shape[axis] - 1) * stride;
  }
  if (is_packed(dtype)) before += before % 2;
  options.offset = static_cast<std::int64_t>(before);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be an address on a device.
  return reinterpret_cast<void*>(data - before * bits_of(dtype) / 8);
}

/// Sets `options.offset`, and returns the handle that it counts from.
inline void* locate(const DLTensor& source, const Shape& shape, DType dtype, WrapOptions& options) {
  if (source.data == nullptr) return nullptr;
  if (source.byte_offset >> 56 != 0) refuse_import("byte_offset is 2^56 or more");
  if (source.device.device_type != kDLOpenCL) {
    const auto data = reinterpret_cast<std::uintptr_t>(source.data) + source.byte_offset;
    return start_at_lowest(data, shape, dtype, options);
  }
  if (source.byte_offset * 8 % bits_of(dtype) != 0) {
    refuse_import("in an OpenCL buffer, byte_offset must be a whole number of elements");
  }
  options.offset = static_cast<std::int64_t>(source.byte_offset * 8 / bits_of(dtype));
  return source.data;
}

template <class Managed>
struct Export {
  Stream stream;  ///< If it is kept, the release of `tensor` waits for its work.
  Tensor tensor;
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  Managed managed{};
};

/// Returns once `stream` is ordered after Tenon's work on `tensor` or, with no stream, it is done.
inline Elements hand_over(const Tensor& tensor, const Stream& stream) {
  const Access access = tensor.is_read_only() ? Access::read : Access::write;
  const Elements elements = tensor.native(stream, access);
  if (!stream.defined() && tensor.device() != Device()) {
    Stream::current(tensor.device()).synchronize();
  }
  return elements;
}

}  // namespace detail::dlpack

/// The result shares the elements and keeps them alive; call its deleter once, from any thread.
///
/// `stream` is the consumer's, and is ordered after Tenon's work on the tensor. Without one, this
/// waits for that work. Work that the consumer has queued keeps the memory alive after the deleter
/// has run. An f4_e2m1 tensor whose rows are whole bytes has two lanes and half the last extent, as
/// PyTorch needs.
template <ManagedDLTensor Managed = DLManagedTensorVersioned>
[[nodiscard]] Managed* to_dlpack(const Tensor& tensor, const Stream& stream = {}) {
  namespace dlpack = detail::dlpack;
  constexpr bool has_flags = std::is_same_v<Managed, DLManagedTensorVersioned>;
  if (!has_flags && tensor.is_read_only()) {
    dlpack::refuse_export(tensor, " is read-only, which only DLPack 1.0 can say; clone it first");
  }
  if (is_packed(tensor.dtype()) && tensor.offset() % 2 != 0 && tensor.numel() != 0) {
    dlpack::refuse_export(tensor, " starts in the middle of a byte; clone it first");
  }
  const bool is_paired = tensor.dtype() == DType::f4_e2m1 && dlpack::has_whole_pairs(tensor);
  std::unique_ptr<dlpack::Export<Managed>> owner(
      new dlpack::Export<Managed>{{}, is_paired ? tensor.bitcast(DType::u8) : tensor});

  Managed& managed = owner->managed;
  DLTensor& result = managed.dl_tensor;
  result.device = dlpack_device(tensor.device());
  result.dtype = dlpack_dtype(tensor.dtype());
  if (is_paired) result.dtype.lanes = 2;
  result.ndim = tensor.rank();
  result.shape = owner->shape.data();
  result.strides = owner->strides.data();

  const Elements elements = dlpack::hand_over(tensor, stream);
  detail::mark_exported(tensor);
  // OpenCL counts the references to a queue. A CUDA consumer may destroy its stream at any time.
  if (result.device.device_type == kDLOpenCL) owner->stream = stream;
  if (tensor.numel() != 0) {
    const std::int64_t skipped = elements.offset * bits_of(tensor.dtype()) / 8;
    // Some consumers ignore byte_offset, so it is used only with a handle that is no address.
    const bool is_address = result.device.device_type != kDLOpenCL;
    result.data = static_cast<char*>(elements.memory) + (is_address ? skipped : 0);
    result.byte_offset = is_address ? 0 : skipped;
  }
  if constexpr (has_flags) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = tensor.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  }
  managed.deleter = [](Managed* self) {
    delete static_cast<dlpack::Export<Managed>*>(self->manager_ctx);
  };
  managed.manager_ctx = owner.release();
  return &managed;
}

/// Takes `managed` over, even if it throws: the deleter runs once, after Tenon's last use.
///
/// `stream` is the producer's, and Tenon's uses come after the work that is queued there. Without
/// one, the elements must be ready. Two four-bit lanes double the last extent.
template <ManagedDLTensor Managed>
Tensor from_dlpack(Managed* managed, const Stream& stream = {}) {
  namespace dlpack = detail::dlpack;
  if (managed == nullptr) dlpack::refuse_import("the tensor is null");
  std::unique_ptr<Managed, dlpack::CallDeleter> owner(managed);
  std::uint64_t flags = 0;
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      dlpack::refuse_import("the tensor is of DLPack " + std::to_string(managed->version.major) +
                            ".x, and Tenon reads 1.x");
    }
    flags = managed->flags;
  }

  const DLTensor& source = managed->dl_tensor;
  const DType dtype = dlpack::dtype_of(source.dtype);
  if (is_packed(dtype) && (flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) != 0) {
    dlpack::refuse_import("the four-bit elements are padded to bytes, and Tenon's are packed");
  }
  if (source.ndim < 0 || source.ndim > max_rank || (source.ndim > 0 && source.shape == nullptr)) {
    dlpack::refuse_import("the rank is " + std::to_string(source.ndim) +
                          "; expected 0 to 64, and a shape");
  }
  const auto axes = [&](const std::int64_t* values) {
    return Shape(std::span(values, static_cast<std::size_t>(source.ndim)));
  };
  const bool is_paired = source.dtype.lanes == 2;
  const DType carrier = is_paired ? DType::u8 : dtype;
  const Shape shape = axes(source.shape);
  WrapOptions options{.device = from_dlpack(source.device)};
  if (managed->deleter != nullptr)
    options.deleter = [managed](void*) { managed->deleter(managed); };
  if (source.strides != nullptr) options.strides = axes(source.strides);
  void* const handle = dlpack::locate(source, shape, carrier, options);
  Tensor tensor = wrap(handle, shape, carrier, std::move(options));
  static_cast<void>(owner.release());

  if (is_paired) tensor = (shape.empty() ? tensor.unsqueeze(0) : tensor).bitcast(dtype);
  if (stream.defined()) tensor.native(stream, Access::write);
  return (flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0 ? tensor.read_only() : tensor;
}

}  // namespace tenon
