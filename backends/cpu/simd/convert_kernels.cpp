// Puts the expressions of conversions-inl.hpp together into the table of kernels.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convert_kernels.cpp"
#include <hwy/foreach_target.h>

#include "simd/conversions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

#if TENON_HAS_VECTORS

template <class Expression>
void stage(const Byte* in, Byte* out, int64_t bytes, const StageArgs& args, bool stream,
           int64_t ahead) {
  constexpr int64_t step = lanes<typename Expression::Lane>;
  Input input{in, args, false, ahead};
  if (!stream && ahead == 0) {
    for (int64_t i = 0, written = 0; written < bytes; i += step, written += vector_bytes)
      hn::StoreU(as<Byte>(Expression::at(input, i)), Tag<Byte>(), out + written);
    return;
  }
  input.prefetches = true;
  const volatile bool streams = stream;  // This loop waits for memory, and is not worth two copies.
  for (int64_t i = 0, written = 0; written < bytes; i += step, written += vector_bytes) {
    const auto vector = as<Byte>(Expression::at(input, i));
    streams ? hn::Stream(vector, Tag<Byte>(), out + written)
            : hn::StoreU(vector, Tag<Byte>(), out + written);
  }
}

template <class From>
using ToF32 = Bits<float, Demote<float, From>>;

template <class T, class Sized>
constexpr StageKernel resize_kernel() {
  if constexpr (sizeof(T) < sizeof(Sized)) return stage<Read<T, Sized>>;
  if constexpr (sizeof(T) > sizeof(Sized))
    return stage<Truncate<Sized, Read<hwy::MakeUnsigned<T>>>>;
  return nullptr;
}

template <class T>
constexpr void add_integer(ConvertKernels& kernels, DType dtype) {
  const std::size_t at = slot(dtype);
  kernels.clamp_integer[at] = stage<Clamp<Read<T>>>;
  kernels.resize_integer[0][at] = resize_kernel<T, Byte>();
  kernels.resize_integer[1][at] = resize_kernel<T, uint16_t>();
  kernels.resize_integer[2][at] = resize_kernel<T, uint32_t>();
  kernels.resize_integer[3][at] = resize_kernel<T, uint64_t>();
  if constexpr (sizeof(T) < 4) {
    using Sized = hwy::MakeUnsigned<T>;
    kernels.to_f32[at] = stage<Convert<float, Read<T, int32_t>>>;
    kernels.to_f16[at] = stage<ToF16<Convert<float, Read<T, int32_t>>>>;
    if constexpr (sizeof(T) == 1)
      kernels.to_bf16[at] = stage<ExactBf16<Convert<float, Read<T, int32_t>>>>;
    kernels.to_f64[at] = stage<Convert<double, Read<T, int64_t>>>;
    kernels.from_f32[at] = stage<Truncate<Sized, ConvertInRange<Clamp<Read<float>>>>>;
    kernels.from_f64[at] = stage<Truncate<Sized, Demote<int32_t, Clamp<Read<double>>>>>;
  } else if constexpr (sizeof(T) == 4) {
    kernels.to_f32[at] = stage<Convert<float, Read<T>>>;
    kernels.to_odd_f32[at] = stage<Convert<float, ReadOddInteger<T>>>;
    if constexpr (std::is_signed_v<T>) {
      kernels.from_f32[at] = stage<Convert<T, NanToZero<Read<float>>>>;
      kernels.to_f64[at] = stage<Read<T, double>>;
      kernels.from_f64[at] = stage<Demote<T, Clamp<Read<double>>>>;
    } else {
      kernels.from_f32[at] = stage<Convert<T, Clamp<Read<float>>>>;
      kernels.to_f64[at] = stage<Convert<double, Read<T, int64_t>>>;
      kernels.from_f64[at] = stage<Truncate<T, Convert<int64_t, Clamp<Read<double>>>>>;
    }
  } else {
    using Exact = Convert<double, ReadOddInteger<T>>;
    kernels.to_f32[at] = stage<ToF32<Exact>>;
    kernels.to_odd_f32[at] = stage<ToF32<OddDouble<Exact, false>>>;
    kernels.to_f64[at] = stage<Convert<double, Read<T>>>;
    kernels.from_f64[at] = stage<Convert<T, Clamp<Read<double>>>>;
  }
}

template <class Sized>
constexpr void add_size(ConvertKernels& kernels) {
  const int size = std::countr_zero(sizeof(Sized));
  kernels.resize_integer[size][slot(DType::boolean)] = stage<ReadBool<Sized>>;
  kernels.replace_infinity[size] = stage<ReplaceInfinity<Sized>>;
  kernels.to_bool[size] = stage<Truncate<Byte, IsNonZero<Sized>>>;
}

constexpr void add_floats(ConvertKernels& kernels) {
  for (const DType dtype :
       {DType::f4_e2m1, DType::f8_e4m3, DType::f8_e5m2, DType::f8_e4m3fnuz, DType::f8_e5m2fnuz}) {
    kernels.to_f32[slot(dtype)] = stage<ReadSmallFloat<Byte>>;
    kernels.to_bf16[slot(dtype)] = stage<ExactBf16<ReadSmallFloat<Byte>>>;
    kernels.from_bf16[slot(dtype)] = stage<Truncate<Byte, ToSmallFloat<ReadBf16>>>;
    kernels.from_f32[slot(dtype)] = stage<Truncate<Byte, ToSmallFloat<Read<float>>>>;
  }
  kernels.to_f32[slot(DType::f8_e8m0)] = stage<ReadPowerOfTwo>;
  kernels.from_f32[slot(DType::f8_e8m0)] = stage<Truncate<Byte, ToPowerOfTwo<Read<float>>>>;
  kernels.to_f32[slot(DType::f16)] = stage<ReadF16>;
  kernels.from_f32[slot(DType::f16)] = stage<ToF16<Read<float>>>;
  kernels.to_f32[slot(DType::bf16)] = stage<ReadBf16>;
  kernels.from_f32[slot(DType::bf16)] = stage<ToBf16<Read<float>>>;
  kernels.to_bf16[slot(DType::f16)] = stage<ToBf16<ReadF16>>;
  kernels.to_f16[slot(DType::bf16)] = stage<ToF16<ReadBf16>>;
  kernels.to_f32[slot(DType::f64)] = stage<ToF32<Read<double>>>;
  kernels.to_odd_f32[slot(DType::f64)] = stage<ToF32<OddDouble<Read<double>, false>>>;
  kernels.f64_to_odd_nonzero_f32 = stage<ToF32<OddDouble<Read<double>, true>>>;
  kernels.to_bf16[slot(DType::f64)] = stage<ToBf16<ToF32<OddDouble<Read<double>, false>>>>;
  kernels.to_f64[slot(DType::f32)] = stage<Read<float, double>>;
}

constexpr ConvertKernels make_kernels() {
  ConvertKernels kernels;
  add_integer<std::int8_t>(kernels, DType::i8);
  add_integer<Byte>(kernels, DType::u8);
  add_integer<std::int16_t>(kernels, DType::i16);
  add_integer<uint16_t>(kernels, DType::u16);
  add_integer<int32_t>(kernels, DType::i32);
  add_integer<uint32_t>(kernels, DType::u32);
  add_integer<int64_t>(kernels, DType::i64);
  add_integer<uint64_t>(kernels, DType::u64);
  add_size<Byte>(kernels);
  add_size<uint16_t>(kernels);
  add_size<uint32_t>(kernels);
  add_size<uint64_t>(kernels);
  add_floats(kernels);
  for (ByDType* from : {&kernels.from_f32, &kernels.from_f64}) {
    (*from)[slot(DType::i4)] = (*from)[slot(DType::u4)] = (*from)[slot(DType::i8)];
  }
  kernels.to_f32[slot(DType::boolean)] = stage<Convert<float, ReadBool<int32_t>>>;
  kernels.to_f64[slot(DType::boolean)] = stage<Convert<double, ReadBool<int64_t>>>;
  kernels.f64_to_c128 = stage<AddImaginaryZero>;
  kernels.unpack_nibbles = stage<UnpackNibbles>;
  kernels.pack_nibbles = stage<Truncate<Byte, PackNibbles>>;
  return kernels;
}

const ConvertKernels* target_convert_kernels() {
  static constexpr ConvertKernels kernels = make_kernels();
  return &kernels;
}

#else

const ConvertKernels* target_convert_kernels() { return nullptr; }

#endif

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(convert_kernels)
#endif
