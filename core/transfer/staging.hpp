// The route that works for every backend: in chunks, through host memory.
#pragma once

#include "command/copy.hpp"

namespace tenon::detail {

/// For a copy whose ends do not overlap, and of which the host cannot reach at least one. Returns
/// when a host source has been read and a host destination filled; uploads may still be queued.
void copy_in_stages(const CopyCommand& copy);

/// In the same chunks between two devices of one backend, by their own kernels and peer copies.
/// False if either declines; the copy is then still to be done.
bool try_relay(const CopyCommand& copy);

}  // namespace tenon::detail
