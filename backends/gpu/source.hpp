// The text that a GPU compiler is given.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/launch.hpp"

namespace tenon::gpu {

/// A whole program with one kernel. `group_size` is a power of two.
///
/// `prelude` fits the kernels' dialect to an API. It may use TENON_GROUP_SIZE, and it defines:
/// - the fixed-width integers (`uint4` is built into both CUDA and OpenCL);
/// - the qualifiers TENON_KERNEL, TENON_FUNCTION, TENON_RULE, TENON_TABLE, TENON_GLOBAL,
///   TENON_SHARED and TENON_RESTRICT;
/// - `group_index`, `thread_index`, `wait_for_group`, `leading_zeros` and `bits_of_float`.
std::string source_of(const Variant& variant, std::uint32_t group_size, std::string_view prelude);

/// The kernel's name in that program.
const char* entry_of(Kernel kernel);

/// For logs and errors, as "tenon_copy, f32 to f16, 8 lanes in and 8 out".
std::string describe(const Variant& variant);

}  // namespace tenon::gpu
