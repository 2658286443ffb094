// Releases that must wait for queued work. They run on threads that call Tenon, never in a driver's
// callback.
#pragma once

#include <cstdint>

#include "device/timeline.hpp"

namespace tenon::detail {

struct Deferral {
  MarkerPtr marker;
  void (*run)(void* context) noexcept = nullptr;
  void* context = nullptr;
  std::uint64_t staging_bytes = 0;  ///< Of Tenon's own temporary memory that it holds.
};

/// First runs those that are finished, unless this thread is inside one.
void defer(Deferral deferral);

/// Never blocks on a device.
void run_finished_deferrals() noexcept;

/// Waits until at most `bytes` of staging memory are held.
void limit_deferred_staging(std::uint64_t bytes) noexcept;

/// Waits for all of them. False if there were none.
bool run_all_deferrals() noexcept;

}  // namespace tenon::detail
