// A top-k that wants much of each row, by sorting the row.
#pragma once

#include "compute/context.hpp"

namespace tenon::cpu {

bool should_sort(const TopJob& job);
void sort_rows(const ComputeContext& context, const TopJob& job);

}  // namespace tenon::cpu
