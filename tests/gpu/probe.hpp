// PROBE STEP...
//
// Takes each step in turn in a fresh process, and prints what it finds or the error that it meets.
// probe.cpp has `main`, and the steps that are the same for every `tested_backend`.
#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/device.hpp>

#include "gpu/tested_backend.hpp"

namespace tenon::test {

/// Each backend's probe defines it, and throws `std::logic_error` for a step that it lacks.
void take_backend_step(std::string_view step);

/// Uploads a matrix, has `through` transpose and widen it, and downloads it from `last`.
void transpose(Device through, Device last, std::int64_t side);

int loaded_libraries();

}  // namespace tenon::test
