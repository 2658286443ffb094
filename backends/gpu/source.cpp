#include "gpu/source.hpp"

namespace tenon::gpu {
namespace {

// In the order of their use.
constexpr const char* shared_files[] = {
#include "embedded/number_rules.h.inc"
    ,
#include "embedded/arguments.h.inc"
    ,
#include "embedded/variant.h.inc"
    ,
#include "embedded/indexing.h.inc"
    ,
#include "embedded/packet.h.inc"
    ,
#include "embedded/ordinary.h.inc"
    ,
#include "embedded/convert.h.inc"
};

struct KernelFile {
  const char* entry;
  const char* text;
};

// By `Kernel`.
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

const KernelFile& file_of(Kernel kernel) { return kernel_files[static_cast<int>(kernel)]; }

template <class Value>
std::string define(const std::string& name, Value value) {
  return "#define TENON_" + name + ' ' + std::to_string(static_cast<std::int64_t>(value)) + '\n';
}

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

}  // namespace

std::string source_of(const Variant& variant, std::uint32_t group_size, std::string_view prelude) {
  std::string text = define("GROUP_SIZE", group_size) + define("F32", DType::f32) + define_dtypes();
  if (variant.is_specialised) {
    text += define("FROM", variant.from) + define("TO", variant.to) +
            define("CLAMP", variant.clamp) + define("READ_LANES", variant.read_lanes) +
            define("WRITE_LANES", variant.write_lanes);
  }
  if (variant.rank != 0) text += define("RANK", variant.rank);
  if (variant.tile != 0) {
    text += define("TILE", variant.tile) + define("SOURCE_BITS", bits_of(variant.from));
  }
  text += prelude;
  for (const char* file : shared_files) text += file;
  return text + file_of(variant.kernel).text;
}

const char* entry_of(Kernel kernel) { return file_of(kernel).entry; }

std::string describe(const Variant& variant) {
  const std::string entry = entry_of(variant.kernel);
  if (!variant.is_specialised) return entry + ", generic";
  return entry + ", " + std::string(name_of(variant.from)) + " to " +
         std::string(name_of(variant.to)) + (variant.clamp ? " clamped, " : ", ") +
         std::to_string(variant.read_lanes) + " lanes in and " +
         std::to_string(variant.write_lanes) + " out";
}

}  // namespace tenon::gpu
