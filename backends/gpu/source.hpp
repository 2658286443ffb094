// The text that a GPU compiler is given.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/driver.hpp"
#include "gpu/launch.hpp"

namespace tenon::gpu {

/// "#define TENON_`name` `value`", as a line.
template <class Value>
std::string define(const std::string& name, Value value) {
  return "#define TENON_" + name + ' ' + std::to_string(static_cast<std::int64_t>(value)) + '\n';
}

/// What a program may put before its own text to load, convert and store any dtype:
/// number_rules.h, and divisor.h, dtypes.h, packet.h, ordinary.h, hardware.h and convert.h of
/// kernels/.
std::string number_library();

/// One of the kernels that copy and fill.
Program program_of(const Variant& variant);

/// `program`, complete.
Program with_prelude(const Program& program, std::uint32_t group_size, std::string_view prelude);

}  // namespace tenon::gpu
