// How safetensors spells dtypes.
#pragma once

#include <optional>
#include <string_view>

#include "tenon/dtype.hpp"

namespace tenon::io {

/// Absent for a dtype that Tenon lacks. The match is exact, as in the format's own library.
std::optional<DType> dtype_stored_as(std::string_view name);

/// Empty for a dtype that the format lacks.
std::string_view stored_name_of(DType dtype);

}  // namespace tenon::io
