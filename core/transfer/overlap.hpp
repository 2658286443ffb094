// Whether the elements of a copy meet.
#pragma once

#include "transfer/job.hpp"

namespace tenon::detail {

/// Exact.
bool destination_overlaps_itself(const Job& job);

/// True also for views that interleave without sharing an element.
bool source_may_overlap_destination(const Job& job);

/// Whether each element would be copied onto itself, unchanged.
bool is_identity(const Job& job);

}  // namespace tenon::detail
