// Random copies, fills, releases and waits, over several streams, checked against a model.
#pragma once

#include <cstdint>
#include <vector>

#include "tenon/device.hpp"

namespace tenon::test {

/// Each of `threads` runs `steps` on tensors and streams that all share. A lock on each tensor puts
/// the calls that use it in a sequence, and nothing else orders the work that they queue. Throws at
/// the first value that this sequence does not give.
void run_random_program(const std::vector<Device>& devices, int threads, int steps,
                        std::uint64_t seed);

}  // namespace tenon::test
