#include "compiler.hpp"

#include <shaderc/shaderc.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "platform/library.hpp"

namespace tenon::vulkan {
namespace {

// The layout of kernels/cooperative.c. A tile's sums take the 16 KiB that every device has.
constexpr int cooperative_tile = 64;
constexpr int cooperative_slab_depth = 32;
constexpr std::uint32_t cooperative_subgroups = 4;
constexpr int cooperative_lanes = 8;

constexpr gpu::SourceFile embedded_files[] = {
#include "embedded/shaders.inc"
};

std::string_view embedded_file(std::string_view name) {
  return std::ranges::find(embedded_files, name, &gpu::SourceFile::name)->text;
}

std::string prelude_file(std::string_view name) { return std::string(embedded_file(name)); }

std::string numbered(const std::string& name) {
  return "#line 1 \"" + name + "\"\n" + prelude_file(name);
}

std::string math_for(const std::string& real, const std::string& bits) {
  return "#define Real " + real + "\n#define RealBits " + bits + "\n#define bits_of_real bits_of_" +
         real + "\n#define real_of_bits " + real + "_of_bits\n" + numbered("math.h") +
         "#undef Real\n#undef RealBits\n#undef bits_of_real\n#undef real_of_bits\n";
}

/// GLSL has no words for these, so it takes SPIR-V's numbers of a capability and its mode.
std::string execution_modes(const FloatControls& controls, int bits) {
  std::string text;
  const auto add = [&](bool is_there, int capability, int mode) {
    if (!is_there) return;
    text += "spirv_execution_mode(capabilities = [" + std::to_string(capability) + "], " +
            std::to_string(mode) + ", " + std::to_string(bits) + ");\n";
  };
  add(controls.keeps_subnormals, 4464, 4459);      // DenormPreserve
  add(controls.keeps_special_values, 4466, 4461);  // SignedZeroInfNanPreserve
  add(controls.rounds_to_even, 4467, 4462);        // RoundingModeRTE
  return text;
}

std::string cooperative_prelude(const ShaderFeatures& features) {
  const auto [m, n, k] = features.matrix;
  return "#define TENON_M " + std::to_string(m) + "\n#define TENON_N " + std::to_string(n) +
         "\n#define TENON_K " + std::to_string(k) + "\n#define TENON_TILE " +
         std::to_string(cooperative_tile) + "\n#define TENON_SLAB_DEPTH " +
         std::to_string(cooperative_slab_depth) + '\n' + prelude_file("cooperative.glsl") +
         execution_modes(features.f16, 16);
}

struct Shaderc {
#ifdef TENON_LINKS_SHADERC
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define TENON_SHADERC(name) decltype(&shaderc_##name) name = shaderc_##name
#else
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define TENON_SHADERC(name) \
  decltype(&shaderc_##name) name = library.function<decltype(&shaderc_##name)>("shaderc_" #name)
  platform::Library library = platform::Library::find(
      {"libshaderc_shared.so.1", "libshaderc_shared.so", "libshaderc.so.1", "shaderc_shared.dll",
       "libshaderc_shared.dll", "libshaderc_shared.1.dylib",
       "/usr/local/lib/libshaderc_shared.1.dylib", "/opt/homebrew/lib/libshaderc_shared.1.dylib"});
#endif
  TENON_SHADERC(compiler_initialize);
  TENON_SHADERC(compile_options_initialize);
  TENON_SHADERC(compile_options_set_target_env);
  TENON_SHADERC(compile_options_release);
  TENON_SHADERC(compile_into_spv);
  TENON_SHADERC(result_get_compilation_status);
  TENON_SHADERC(result_get_error_message);
  TENON_SHADERC(result_get_length);
  TENON_SHADERC(result_get_bytes);
  TENON_SHADERC(result_release);
  shaderc_compiler_t compiler = compiler_initialize();  ///< Never released.
};

#undef TENON_SHADERC

const Shaderc& shaderc() {
  static const auto* const loaded = new Shaderc;
  return *loaded;
}

template <class Object>
auto owned(Object* object, void (*release)(Object*)) {
  if (object == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Object, void (*)(Object*)>(object, release);
}

}  // namespace

// Each thread loads at least one run of a slab, and a matrix is whole runs.
bool suits_cooperative_kernel(const MatrixShape& shape, int subgroup_bits,
                              std::uint32_t max_group_size) {
  const auto divides = [](std::uint32_t side, std::uint32_t whole) {
    return side >= cooperative_lanes && whole % side == 0;
  };
  const std::uint32_t runs = cooperative_tile * cooperative_slab_depth / cooperative_lanes;
  return subgroup_bits > 0 &&
         cooperative_subgroups << subgroup_bits <= std::min(max_group_size, runs) &&
         divides(shape.m, cooperative_tile / 2) && divides(shape.n, cooperative_tile / 2) &&
         divides(shape.k, cooperative_slab_depth);
}

gpu::TileKernel cooperative_kernel(const ShaderFeatures& features) {
  return {{.name = "cooperative",
           .kind = gpu::KernelSpec::generic,
           .constants = {{"TYPE", DType::f32},
                         {"TILE", cooperative_tile},
                         {"SLAB_DEPTH", cooperative_slab_depth}},
           .group_size = cooperative_subgroups << features.subgroup_bits,
           .text = embedded_file("cooperative.c")},
          cooperative_tile,
          cooperative_lanes};
}

Compiler::Compiler(const ShaderFeatures& features) : features_(features) {
  definitions_ = "#define TENON_SUBGROUP_BITS " + std::to_string(features.subgroup_bits) +
                 "\n#define TENON_UNIFORM_BYTES " + std::to_string(uniform_bytes) + '\n';
  if (features.has_f64) definitions_ += "#define TENON_HAS_F64 1\n";
  if (features.has_narrow_access) definitions_ += "#define TENON_HAS_NARROW_ACCESS 1\n";
  if (features.limits_loops) definitions_ += "#define TENON_LIMITS_LOOPS 1\n";
  prelude_ = definitions_ + numbered("prelude.h") + numbered("math_common.h") +
             math_for("float", "uint32_t") +
             (features.has_f64 ? math_for("double", "uint64_t") : "") +
             "#line 1 \"<definitions>\"\n";
}

Translation Compiler::translate(const gpu::Program& program) const try {
  Translation translation = vulkan::translate(program.text, program.entry, features_.has_f64);
  if (translation.tables_offset + translation.tables.size() > uniform_bytes) {
    throw DialectError("its arguments and tables have more than " + std::to_string(uniform_bytes) +
                       " bytes");
  }
  if (program.entry == "tenon_cooperative")
    translation.glsl.insert(0, cooperative_prelude(features_));
  translation.glsl = "#version 460\n#define TENON_GROUP_SIZE " +
                     std::to_string(program.group_size) + '\n' + definitions_ +
                     prelude_file("prelude.glsl") + execution_modes(features_.f32, 32) +
                     execution_modes(features_.f64, 64) + translation.glsl;
  return translation;
} catch (const DialectError& error) {
  throw gpu::CompileError("cannot translate " + program.description + ": " + error.what(),
                          error.what());
}

void Compiler::load_shaderc() { shaderc(); }

bool Compiler::knows_cooperative_matrices() try {
  // shaderc aborts at an error in a file with no name.
  compile({.entry = "trial"},
          "#version 460\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n");
  return true;
} catch (const gpu::CompileError&) {
  return false;
}

// shaderc's optimiser is not used: every driver has its own.
std::vector<std::uint32_t> Compiler::compile(const gpu::Program& program, const std::string& glsl) {
  const Shaderc& api = shaderc();
  const auto options = owned(api.compile_options_initialize(), api.compile_options_release);
  api.compile_options_set_target_env(options.get(), shaderc_target_env_vulkan,
                                     shaderc_env_version_vulkan_1_2);
  const auto result =
      owned(api.compile_into_spv(api.compiler, glsl.data(), glsl.size(), shaderc_compute_shader,
                                 program.entry.c_str(), "main", options.get()),
            api.result_release);
  if (api.result_get_compilation_status(result.get()) != shaderc_compilation_status_success) {
    throw gpu::CompileError("shaderc cannot compile " + program.description,
                            api.result_get_error_message(result.get()));
  }
  std::vector<std::uint32_t> words(api.result_get_length(result.get()) / 4);
  std::memcpy(words.data(), api.result_get_bytes(result.get()), 4 * words.size());
  return words;
}

}  // namespace tenon::vulkan
