// The host buffers through which a transfer passes.
#pragma once

#include <array>

#include "storage/storage.hpp"

namespace tenon::detail {

/// While the device works on some slots, the host fills or empties another.
class StagingRing {
 public:
  static constexpr std::int64_t slot_bytes = 4 << 20;
  static constexpr std::size_t slot_count = 3;

  /// In the pinned memory of `device`, if it has any.
  explicit StagingRing(DeviceState& device) : device_(device) {}

  /// The next slot, once the host may write `bytes` to it.
  Storage& next(std::int64_t bytes);

  /// Waits for the work on `slot`, and not for that on later ones.
  void wait_for(Storage& slot);

 private:
  struct Slot {
    Storage::Ptr storage;
    std::int64_t bytes = 0;
    MarkerPtr done;
  };

  DeviceState& device_;
  std::array<Slot, slot_count> slots_;
  std::size_t taken_ = 0;
};

}  // namespace tenon::detail
