// A program that links heap.cpp gets an `operator new` that counts, and fails on request. It serves
// every library in the process.
#pragma once

#include <cstdint>

namespace tenon::test::heap {

std::int64_t allocations();
std::int64_t allocated_bytes();  ///< Freed or not.
std::int64_t live_blocks();

/// So many allocations succeed, and then `failures` in a row do not.
void fail_after(std::int64_t successes, std::int64_t failures);

/// Returns whether one has failed since `fail_after`.
bool stop_failing();

}  // namespace tenon::test::heap
