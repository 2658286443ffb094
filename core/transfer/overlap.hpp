// Whether the elements of a copy meet.
#pragma once

#include "command/copy.hpp"

namespace tenon::detail {

/// Throws if a destination, whose axes are simplified, overlaps itself. Exact.
void require_distinct_elements(const Location& place, std::span<const std::int64_t> shape,
                               const std::int64_t* strides, const char* operation);

/// If so, `ranges_meet` can tell whether two parts of them do.
bool may_share_memory(const Storage& one, const Storage& other);
bool ranges_meet(const Storage& one, ByteRange of_one, const Storage& other, ByteRange of_other);

/// True also for views that interleave without sharing an element.
bool source_may_overlap_destination(const CopyCommand& copy);

/// Whether each element would be copied onto itself, unchanged.
bool is_identity(const CopyCommand& copy);

}  // namespace tenon::detail
