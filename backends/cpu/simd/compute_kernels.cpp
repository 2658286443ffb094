// Puts the kernels of the ops, other than matrix products, into their table.
#include "simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/compute_kernels.cpp"
#include <hwy/foreach_target.h>

#include "simd/generate-inl.hpp"
#include "simd/map-inl.hpp"
#include "simd/norms-inl.hpp"
#include "simd/reduce-inl.hpp"
#include "simd/top-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Codec>
constexpr void add_stored(ComputeKernels& kernels, DType dtype) {
  const std::size_t at = slot(dtype);
  kernels.fold_along[at] = fold_along<Codec>;
  kernels.fold_across[at] = fold_across<Codec>;
  kernels.top_small_k[at] = top_small_k<Codec>;
  kernels.scan[at] = scan_rows<Codec>;
  if constexpr (std::is_floating_point_v<typename Codec::Lane>) {
    kernels.softmax[at] = softmax_rows<Codec>;
    kernels.log_softmax[at] = log_softmax_rows<Codec>;
    kernels.layer_norm[at] = norm_rows<Codec, true>;
    kernels.rms_norm[at] = norm_rows<Codec, false>;
  }
}

template <class T>
constexpr void add_compute_type(ComputeKernels& kernels, DType dtype) {
  const std::size_t at = slot(dtype);
  add_stored<Plain<T>>(kernels, dtype);
  kernels.map[at] = choose_map_kernel<T>;
  kernels.repeat[at] = repeat_value<hwy::MakeUnsigned<T>>;
  if constexpr (std::is_integral_v<T>) kernels.largest_index[at] = largest_index<T>;
  kernels.search[at] = search<T>;
  kernels.generate[at] = generate_values<T>;
}

constexpr ComputeKernels make_kernels() {
  ComputeKernels kernels;
  kernels.f32_lanes = lanes<float>;
  add_compute_type<float>(kernels, DType::f32);
  add_compute_type<double>(kernels, DType::f64);
  add_compute_type<int32_t>(kernels, DType::i32);
  add_compute_type<int64_t>(kernels, DType::i64);
  add_stored<Half<DType::f16>>(kernels, DType::f16);
  add_stored<Half<DType::bf16>>(kernels, DType::bf16);
  kernels.fold_along[slot(DType::boolean)] = fold_along<Truths<int32_t>>;
  kernels.fold_across[slot(DType::boolean)] = fold_across<Truths<int32_t>>;
  return kernels;
}

const ComputeKernels* target_compute_kernels() {
  static constexpr ComputeKernels kernels = make_kernels();
  return &kernels;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
TENON_EXPORT_KERNELS(compute_kernels)
#endif
