#include "convert/routes.hpp"

#include <algorithm>
#include <bit>

namespace tenon::cpu {
namespace {

using rules::NumberFormat;

/// Of one part. A four-bit element takes a byte until the last stage.
int unpacked_bits(DType dtype) { return std::max(format_of(dtype).bits, 8); }
int size_slot(DType dtype) { return std::countr_zero(unsigned(unpacked_bits(dtype)) / 8); }

DType part_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::c64 ? DType::f32 : DType::f64;
}

/// The range of the integer dtype `to`, as codes of `from`. A float's bound may round up by one
/// step, which the saturating conversion that follows takes back.
StageArgs bounds(DType from, DType to) {
  const NumberFormat& range = format_of(to);
  StageArgs args;
  args.low = rules::convert_code(range, rules::sign_bit(range), format_of(from), true);
  args.high = rules::convert_code(range, range.max_code, format_of(from), true);
  return args;
}

class Router {
 public:
  explicit Router(const ConvertKernels& kernels) : kernels_(kernels) {}

  std::vector<Stage> build(DType from, DType to, bool clamp) {
    parts_ = is_complex(from) ? 2 : 1;
    if (is_packed(from)) {
      // A table of 16 gives any result that fits in a byte.
      const DType widened = bits_of(to) <= 8 ? to : unpacked(from);
      add(kernels_.unpack_nibbles, widened, {.table = nibble_table(from, widened, clamp)});
      if (widened != to) add_real(widened, part_of(to), clamp);
    } else {
      add_real(part_of(from), part_of(to), clamp);
    }
    if (is_packed(to)) stages_.push_back({kernels_.pack_nibbles, 4, {}});
    if (is_complex(to) && !is_complex(from)) {
      stages_.push_back(
          {to == DType::c64 ? kernels_.resize_integer[3][slot(DType::u32)] : kernels_.f64_to_c128,
           bits_of(to),
           {}});
    }
    return std::move(stages_);
  }

 private:
  /// A null kernel means that the data is already as `result` has it.
  void add(StageKernel kernel, DType result, const StageArgs& args = {}) {
    if (kernel != nullptr) stages_.push_back({kernel, parts_ * unpacked_bits(result), args});
  }

  void add_real(DType from, DType to, bool clamp) {
    if (to == DType::boolean) return add_test(from);
    if (is_integer(to) && is_floating(from)) return add_float_to_integer(from, to);
    if (is_integer(to)) {
      if (clamp) add(kernels_.clamp_integer[slot(from)], from, bounds(from, to));
      return add(kernels_.resize_integer[size_slot(to)][slot(from)], to);
    }
    if (from != to) add_to_float(from, to);
    if (clamp && format_of(to).has_infinity) {
      add(kernels_.replace_infinity[size_slot(to)], to, {format_of(to)});
    }
  }

  void add_test(DType from) {
    const NumberFormat& format = format_of(from);
    StageArgs args;
    args.low = ~(format.has_negative_zero ? rules::sign_bit(format) : 0);
    args.high = format.encoding == rules::encoding_power_of_two ? 1 : 0;  // It has no zero.
    add(kernels_.to_bool[size_slot(from)], DType::boolean, args);
  }

  void add_widening(DType from, DType wide) {
    if (wide == DType::f64 && from != wide && kernels_.to_f64[slot(from)] == nullptr) {
      add_widening(from, DType::f32);
      from = DType::f32;
    }
    add((wide == DType::f64 ? kernels_.to_f64 : kernels_.to_f32)[slot(from)], wide,
        {format_of(from)});
  }

  void add_float_to_integer(DType from, DType to) {
    const DType wide = from == DType::f64 || bits_of(to) == 64 ? DType::f64 : DType::f32;
    add_widening(from, wide);
    add((wide == DType::f64 ? kernels_.from_f64 : kernels_.from_f32)[slot(to)], to,
        bounds(wide, to));
  }

  StageKernel fused_kernel(DType from, DType to) const {
    if (to == DType::f16) return kernels_.to_f16[slot(from)];
    if (to == DType::bf16) return kernels_.to_bf16[slot(from)];
    return from == DType::bf16 ? kernels_.from_bf16[slot(to)] : nullptr;
  }

  void add_to_float(DType from, DType to) {
    if (to == DType::f32 || to == DType::f64) return add_widening(from, to);
    if (const StageKernel fused = fused_kernel(from, to)) {
      // The format is that of the side that needs one: an 8-bit float, or else f16.
      const DType described = bits_of(to) <= 8                          ? to
                              : is_floating(from) && bits_of(from) == 8 ? from
                                                                        : DType::f16;
      return add(fused, to, {format_of(described)});
    }
    if (const StageKernel to_odd = kernels_.to_odd_f32[slot(from)]) {
      const bool keeps_sign = from == DType::f64 && to == DType::f8_e8m0;
      add(keeps_sign ? kernels_.f64_to_odd_nonzero_f32 : to_odd, DType::f32);
    } else {
      add_widening(from, DType::f32);
    }
    add(kernels_.from_f32[slot(to)], to, {format_of(to)});
  }

  const ConvertKernels& kernels_;
  int parts_ = 1;
  std::vector<Stage> stages_;
};

}  // namespace

bool keeps_bits(DType from, DType to, bool clamp) {
  if (from == to) return !clamp || !(format_of(to).has_infinity || to == DType::boolean);
  return !clamp && is_integer(from) && is_integer(to) && bits_of(from) == bits_of(to);
}

std::array<Byte, 16> nibble_table(DType from, DType to, bool clamp) {
  std::array<Byte, 16> table{};
  for (std::size_t code = 0; code < table.size(); ++code) {
    table[code] =
        static_cast<Byte>(rules::convert_code(format_of(from), code, format_of(to), clamp));
  }
  return table;
}

std::vector<Stage> route(const ConvertKernels& kernels, DType from, DType to, bool clamp) {
  return Router(kernels).build(from, to, clamp);
}

}  // namespace tenon::cpu
