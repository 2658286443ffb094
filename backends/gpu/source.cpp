#include "gpu/source.hpp"

namespace tenon::gpu {
namespace {

// Each in the order of their use.
constexpr const char* number_files[] = {
#include "embedded/number_rules.h.inc"
    ,
#include "embedded/divisor.h.inc"
    ,
#include "embedded/dtypes.h.inc"
    ,
#include "embedded/packet.h.inc"
    ,
#include "embedded/ordinary.h.inc"
    ,
#include "embedded/hardware.h.inc"
    ,
#include "embedded/convert.h.inc"
};
constexpr const char* transfer_files[] = {
#include "embedded/arguments.h.inc"
    ,
#include "embedded/variant.h.inc"
    ,
#include "embedded/indexing.h.inc"
};

struct KernelFile {
  const char* entry;
  const char* text;
};

// By `Family`.
constexpr KernelFile kernel_files[] = {
    {
        "tenon_copy",
#include "embedded/copy.c.inc"
    },
    {
        "tenon_transpose",
#include "embedded/transpose.c.inc"
    },
    {
        "tenon_fill",
#include "embedded/fill.c.inc"
    },
};

std::string define_dtypes() {
  std::string text = "#define TENON_DTYPES";
  for (const detail::DTypeRow& row : detail::dtype_table) {
    // Binding by position fails to compile when the format gains a field.
    const auto [encoding, bits, mantissa_bits, bias, max_code, nan_code, is_signed, has_infinity,
                has_negative_zero] = row.format;
    text += " {{";
    for (const int field : {encoding, bits, mantissa_bits, bias}) {
      text += std::to_string(field) + ", ";
    }
    for (const std::uint64_t code : {max_code, nan_code}) text += std::to_string(code) + "UL, ";
    for (const bool flag : {is_signed, has_infinity, has_negative_zero}) {
      text += flag ? "true, " : "false, ";
    }
    text += "}, " + std::to_string(row.parts) + "},";
  }
  return text + '\n';
}

/// As "f32 to f16, 8 lanes in and 8 out".
std::string describe(const Variant& variant) {
  if (!variant.is_specialised) return "generic";
  return std::string(name_of(variant.from)) + " to " + std::string(name_of(variant.to)) +
         (variant.clamp ? " clamped, " : ", ") + std::to_string(variant.read_lanes) +
         " lanes in and " + std::to_string(variant.write_lanes) + " out" +
         (variant.spans_rows ? ", across rows" : "");
}

std::string define_constants(const Variant& variant) {
  if (!variant.is_specialised) return define("GENERIC", true);
  std::string text = define("FROM", variant.from) + define("TO", variant.to) +
                     define("CLAMP", variant.clamp) + define("READ_LANES", variant.read_lanes) +
                     define("WRITE_LANES", variant.write_lanes);
  if (variant.rank != 0) text += define("RANK", variant.rank);
  if (variant.spans_rows) text += define("SPANS_ROWS", true);
  if (variant.tile != 0) {
    text += define("TILE", variant.tile) + define("SOURCE_BITS", bits_of(variant.from));
  }
  return text;
}

}  // namespace

std::string number_library() {
  std::string text = define("F32", DType::f32) + define("F16", DType::f16) +
                     define("BF16", DType::bf16) + define("F8_E4M3", DType::f8_e4m3) +
                     define("F8_E5M2", DType::f8_e5m2) + define_dtypes();
  for (const char* file : number_files) text += file;
  return text;
}

Program program_of(const Variant& variant) {
  const KernelFile& kernel = kernel_files[static_cast<int>(variant.family)];
  std::string text = define_constants(variant) + number_library();
  for (const char* file : transfer_files) text += file;
  return {kernel.entry, kernel.entry + (", " + describe(variant)), text + kernel.text};
}

Program with_prelude(const Program& program, std::uint32_t group_size, std::string_view prelude) {
  return {program.entry, program.description,
          define("GROUP_SIZE", group_size).append(prelude) + program.text, group_size};
}

}  // namespace tenon::gpu
