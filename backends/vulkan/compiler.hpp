// From the dialect to SPIR-V. It needs no device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/compute.hpp"
#include "gpu/driver.hpp"
#include "translator/translator.hpp"

namespace tenon::vulkan {

/// The size of every shader's uniform block: the arguments, and as much again for its tables.
inline constexpr std::uint32_t uniform_bytes = 2 * gpu::min_argument_bytes;

/// The push constants, where a device `limits_loops`.
struct LoopCheck {
  void* bad_index;  ///< A shader whose loops were cut short sets its extent to -1.
  std::uint32_t two = 2;
};

/// How floats of one width can be made to behave as IEEE 754 says.
struct FloatControls {
  bool keeps_subnormals = false;
  bool keeps_special_values = false;  ///< Signed zeros, infinities and NaN.
  bool rounds_to_even = false;
};

/// Of a product of cooperative matrices: [m, k] by [k, n].
struct MatrixShape {
  std::uint32_t m = 0;
  std::uint32_t n = 0;
  std::uint32_t k = 0;

  std::uint32_t volume() const { return m * n * k; }
};

/// What a device lets its shaders use.
struct ShaderFeatures {
  bool has_f64 = false;
  bool has_narrow_access = false;  ///< Loads and stores of 8 and 16 bits.
  int subgroup_bits = 0;           ///< 0 unless subgroups are full, and can shuffle.
  FloatControls f32{};
  FloatControls f64{};
  /// Lavapipe ends every loop, with no error, once a thread has made 65535 iterations in all.
  bool limits_loops = false;
  FloatControls f16{};
  MatrixShape matrix{};  ///< For f16 by f16 with sums in f32. Empty if there is none to use.

  bool uses_subgroups(std::uint32_t group_size) const {
    return subgroup_bits > 0 && group_size >= 1U << subgroup_bits;
  }
};

/// Whether kernels/cooperative.c can use that shape.
bool suits_cooperative_kernel(const MatrixShape& shape, int subgroup_bits,
                              std::uint32_t max_group_size);

gpu::TileKernel cooperative_kernel(const ShaderFeatures& features);

/// Thread-safe. What is at fault in a program is a `gpu::CompileError`.
class Compiler {
 public:
  explicit Compiler(const ShaderFeatures& features);

  const std::string& prelude() const { return prelude_; }

  /// `program` has the prelude in its text. The result's GLSL is a whole shader.
  Translation translate(const gpu::Program& program) const;

  /// Throws `std::runtime_error` if shaderc is neither linked nor installed.
  static void load_shaderc();

  static bool knows_cooperative_matrices();

  static std::vector<std::uint32_t> compile(const gpu::Program& program, const std::string& glsl);

 private:
  ShaderFeatures features_;
  std::string definitions_;  ///< For both preludes.
  std::string prelude_;
};

}  // namespace tenon::vulkan
