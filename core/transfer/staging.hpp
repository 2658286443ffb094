// The route that works for every backend: through host memory, with byte copies alone.
#pragma once

#include "transfer/job.hpp"

namespace tenon::detail {

/// For a job whose ends do not overlap. Returns when it is done.
void copy_through_host(const Job& job);

}  // namespace tenon::detail
