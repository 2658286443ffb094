// A driver that runs on the processor may crash if its libraries are torn down under its work.
#pragma once

#include <memory>

namespace tenon::gpu {

/// The work of one queue. Thread-safe.
class PendingWork {
 public:
  virtual ~PendingWork() = default;

  /// Never blocks. Repeated calls alone must see the work finish.
  virtual bool has_finished() = 0;
};

/// Keeps `work` until it has no other owner and has finished.
void keep_until_finished(std::shared_ptr<PendingWork> work);

/// If this is the main thread, has it wait a while at exit for all such work.
void finish_work_at_exit();

}  // namespace tenon::gpu
