#include "gpu/compute/programs.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "gpu/source.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::gpu {
namespace {

constexpr const char* jobs_h =
#include "embedded/jobs.h.inc"
    ;
constexpr const char* walk_h =
#include "embedded/walk.h.inc"
    ;
constexpr const char* codes_h =
#include "embedded/codes.h.inc"
    ;
constexpr const char* values_h =
#include "embedded/values.h.inc"
    ;
constexpr const char* fold_h =
#include "embedded/fold.h.inc"
    ;
constexpr const char* reals_h =
#include "embedded/reals.h.inc"
    ;
constexpr const char* opcodes_h =
#include "embedded/opcodes.h.inc"
    ;
constexpr const char* ranking_h =
#include "embedded/ranking.h.inc"
    ;
constexpr const char* product_h =
#include "embedded/product.h.inc"
    ;
constexpr const char* interpret_c =
#include "embedded/interpret.c.inc"
    ;
constexpr const char* map_c =
#include "embedded/map.c.inc"
    ;
constexpr const char* reduce_c =
#include "embedded/reduce.c.inc"
    ;
constexpr const char* scan_c =
#include "embedded/scan.c.inc"
    ;
constexpr const char* merge_c =
#include "embedded/merge.c.inc"
    ;
constexpr const char* filter_c =
#include "embedded/filter.c.inc"
    ;
constexpr const char* normalize_c =
#include "embedded/normalize.c.inc"
    ;
constexpr const char* generate_c =
#include "embedded/generate.c.inc"
    ;
constexpr const char* index_c =
#include "embedded/index.c.inc"
    ;
constexpr const char* tiles_c =
#include "embedded/tiles.c.inc"
    ;
constexpr const char* few_rows_c =
#include "embedded/few_rows.c.inc"
    ;

struct OpSource {
  const char* entry;
  std::array<const char*, 4> files;  ///< After those that all share. Unused ones are null.
};

// By `Source`.
constexpr OpSource op_sources[] = {
    {"tenon_interpret", {opcodes_h, interpret_c}},
    {"tenon_map", {opcodes_h, map_c}},
    {"tenon_reduce", {values_h, fold_h, reduce_c}},
    {"tenon_scan", {values_h, fold_h, scan_c}},
    {"tenon_merge", {ranking_h, merge_c}},
    {"tenon_filter", {ranking_h, filter_c}},
    {"tenon_normalize", {values_h, fold_h, normalize_c}},
    {"tenon_generate", {values_h, generate_c}},
    {"tenon_index", {index_c}},
    {"tenon_tiles", {values_h, product_h, tiles_c}},
    {"tenon_few_rows", {values_h, fold_h, product_h, few_rows_c}},
};

// The values are part of the ABI, and count from 0.
constexpr const char* enumerators = R"(
enum {
  opcode_load, opcode_constant, opcode_convert, opcode_negate, opcode_absolute, opcode_sqrt,
  opcode_exp, opcode_log, opcode_sin, opcode_cos, opcode_tanh, opcode_erf, opcode_divide,
  opcode_add, opcode_subtract, opcode_multiply, opcode_floor_divide, opcode_remainder,
  opcode_power, opcode_minimum, opcode_maximum, opcode_equal, opcode_not_equal, opcode_less,
  opcode_less_equal, opcode_select
};
enum {
  reduction_sum, reduction_mean, reduction_min, reduction_max, reduction_argmin, reduction_argmax
};
enum { normalization_softmax, normalization_layer_norm, normalization_rms_norm };
enum { sequence_ramp, sequence_uniform, sequence_normal };
)";
static_assert(opcode_count == 26, "the kernels must learn each new opcode");

std::string reals_of(const std::string& type, DType dtype) {
  return "#define Real " + type + "\n#define TENON_OF_REAL(name) name##_" +
         std::string(name_of(dtype)) + '\n' + reals_h;
}

/// As "tenon_scan, TYPE=19 DTYPE=18 LANES=8".
std::string describe(const Build& build, std::string entry) {
  entry += build.kind == Build::generic ? ", generic" : ",";
  for (const auto& [name, value] : build.constants) {
    entry.append(" ").append(name).append("=").append(std::to_string(value));
  }
  return entry;
}

}  // namespace

Build Build::specialised_for(std::initializer_list<Constant> more) const {
  Build build{source, specialised, constants};
  build.constants.insert(build.constants.end(), more);
  return build;
}

std::vector<std::int32_t> Build::key() const {
  std::vector<std::int32_t> numbers(2 + constants.size());
  numbers[0] = static_cast<std::int32_t>(source);
  numbers[1] = kind;
  std::ranges::transform(constants, numbers.begin() + 2, &Constant::value);
  return numbers;
}

Program program_of(const Build& build, const std::string& definitions) {
  std::string text = definitions + define("BOOL", DType::boolean) + define("I32", DType::i32) +
                     define("I64", DType::i64) + define("F64", DType::f64);
  if (build.kind == Build::generic) text += define("GENERIC", true);
  for (const auto& [name, value] : build.constants) text += define(name, value);
  text += number_library() + enumerators + jobs_h + walk_h + codes_h;
  if (build.source == Source::interpret || build.source == Source::map) {
    text += reals_of("float", DType::f32) + "#if TENON_USES_F64\n" +
            reals_of("double", DType::f64) + "#endif\n";
  }
  const OpSource& source = op_sources[static_cast<int>(build.source)];
  for (const char* file : source.files) text += file != nullptr ? file : "";
  return {source.entry, describe(build, source.entry), text};
}

}  // namespace tenon::gpu
