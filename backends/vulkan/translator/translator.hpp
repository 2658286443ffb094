// Takes a kernel from the dialect of gpu/driver.hpp to GLSL, which has no pointers and few implicit
// conversions.
//
// Starting from the entry, it translates a function anew for each set of constants that it is
// given, and for each variable that its pointers name. So pointers to variables become indices, and
// branches on constants never reach the driver. Pointers to buffers become device addresses.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon::vulkan {

/// Source that is outside the dialect. From `translate`, it starts with the file and the line.
struct DialectError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The shader's one uniform block holds the addresses of its buffers, its struct of arguments as C
/// lays that out, and then `tables`.
struct Translation {
  std::string glsl;    ///< To follow prelude.glsl.
  std::string tables;  ///< The bytes of the constants that it indexes at run time.
  std::size_t tables_offset = 0;
  std::size_t shared_bytes = 0;
};

/// `source` starts with prelude.h.
Translation translate(std::string_view source, const std::string& entry, bool has_f64);

}  // namespace tenon::vulkan
