#include "tenon/dtype.hpp"

#include <limits>
#include <ostream>

#include "platform/compiler.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace tenon {
namespace {

struct Alias {
  std::string_view name;
  DType dtype;
};

// safetensors' names are Tenon's own in upper case, except F4.
constexpr Alias aliases[] = {
    {"boolean", DType::boolean},
    {"bool_", DType::boolean},
    {"int4", DType::i4},
    {"uint4", DType::u4},
    {"int8", DType::i8},
    {"uint8", DType::u8},
    {"int16", DType::i16},
    {"short", DType::i16},
    {"uint16", DType::u16},
    {"int32", DType::i32},
    {"uint32", DType::u32},
    {"int64", DType::i64},
    {"long", DType::i64},
    {"uint64", DType::u64},
    {"f4", DType::f4_e2m1},
    {"float4_e2m1fn", DType::f4_e2m1},
    {"float4_e2m1fn_x2", DType::f4_e2m1},
    {"float8_e4m3fn", DType::f8_e4m3},
    {"float8_e5m2", DType::f8_e5m2},
    {"float8_e4m3fnuz", DType::f8_e4m3fnuz},
    {"float8_e5m2fnuz", DType::f8_e5m2fnuz},
    {"float8_e8m0fnu", DType::f8_e8m0},
    {"float16", DType::f16},
    {"half", DType::f16},
    {"fp16", DType::f16},
    {"bfloat16", DType::bf16},
    {"float32", DType::f32},
    {"single", DType::f32},
    {"fp32", DType::f32},
    {"float64", DType::f64},
    {"double", DType::f64},
    {"fp64", DType::f64},
    {"complex64", DType::c64},
    {"cfloat", DType::c64},
    {"csingle", DType::c64},
    {"complex128", DType::c128},
    {"cdouble", DType::c128},
    {"torch.float", DType::f32},
    {"torch.int", DType::i32},
};

}  // namespace

DType parse_dtype(std::string_view name) {
  const std::string lower = detail::lower_case(name);
  std::string_view bare = lower;
  for (const std::string_view module : {"torch.", "numpy.", "np.", "ml_dtypes."}) {
    if (bare.starts_with(module)) bare.remove_prefix(module.size());
  }
  for (const DType dtype : all_dtypes) {
    if (name_of(dtype) == bare) return dtype;
  }
  for (const Alias& alias : aliases) {
    if (alias.name == bare || alias.name == lower) return alias.dtype;
  }
  std::string known;
  for (const DType dtype : all_dtypes) known.append(" ").append(name_of(dtype));
  detail::fail("unknown dtype {}; expected one of:{}", quote(name), known);
}

std::size_t storage_bytes(DType dtype, std::size_t count) {
  if (!is_known(dtype)) detail::fail("{} is not a dtype", static_cast<int>(dtype));
  constexpr std::size_t most = std::numeric_limits<std::int64_t>::max();
  std::size_t bytes = count / 2 + count % 2;
  if (count > most || (!is_packed(dtype) && (platform::multiply_overflows<std::size_t>(
                                                 count, bits_of(dtype) / 8, bytes) ||
                                             bytes > most))) {
    detail::fail<std::overflow_error>("the size of {} elements of {} does not fit in 63 bits",
                                      count, name_of(dtype));
  }
  return bytes;
}

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << (is_known(dtype) ? name_of(dtype) : "unknown");
}

}  // namespace tenon
