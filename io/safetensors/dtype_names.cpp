#include "safetensors/dtype_names.hpp"

#include <utility>

namespace tenon::io {
namespace {

constexpr std::pair<std::string_view, DType> spellings[] = {
    {"F32", DType::f32},
    {"BF16", DType::bf16},
    {"F16", DType::f16},
    {"F64", DType::f64},
    {"F8_E4M3", DType::f8_e4m3},
    {"F8_E5M2", DType::f8_e5m2},
    {"F8_E4M3FNUZ", DType::f8_e4m3fnuz},
    {"F8_E5M2FNUZ", DType::f8_e5m2fnuz},
    {"F8_E8M0", DType::f8_e8m0},
    {"F4", DType::f4_e2m1},
    {"BOOL", DType::boolean},
    {"I8", DType::i8},
    {"U8", DType::u8},
    {"I16", DType::i16},
    {"U16", DType::u16},
    {"I32", DType::i32},
    {"U32", DType::u32},
    {"I64", DType::i64},
    {"U64", DType::u64},
    {"C64", DType::c64},
};

}  // namespace

std::optional<DType> dtype_stored_as(std::string_view name) {
  for (const auto& [spelling, dtype] : spellings) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

std::string_view stored_name_of(DType dtype) {
  for (const auto& [spelling, known] : spellings) {
    if (known == dtype) return spelling;
  }
  return {};
}

}  // namespace tenon::io
