// The commands of one queue that are not known to have finished.
//
// OpenCL reports a command's failure only through that command's own event: `clFinish`, and the
// commands after it, may well succeed. So each command's event is kept until it has been read.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "api.hpp"
#include "gpu/arguments.hpp"
#include "gpu/pending_work.hpp"

namespace tenon::opencl {

/// Thread-safe. A stream shares it with its events, which may outlive the stream.
class PendingCommands final : public gpu::PendingWork {
 public:
  /// One that `finish_work_at_exit` covers.
  static std::shared_ptr<PendingCommands> make();

  /// Takes over one reference to `event`. `operation` must be a literal. Returns the command's
  /// number, for `wait_through`. A command that reads into `report` fails if that names an index.
  std::uint64_t add(cl_event event, const char* operation, std::unique_ptr<gpu::BadIndex> report);

  std::uint64_t last_number();

  /// Waits for each command up to that one. A failed command may end before those ahead of it.
  void wait_through(std::uint64_t number);

  /// Throws, once, the first failure among the finished commands.
  void throw_failure();

  /// Of the commands up to that one. Never blocks.
  bool has_finished(std::uint64_t number);
  bool has_finished() override { return has_finished(UINT64_MAX); }

 private:
  struct Command {
    Owned<cl_event> event;
    const char* operation;
    std::unique_ptr<gpu::BadIndex> report;
  };

  struct Failure {
    cl_int code;
    const char* operation;
    gpu::BadIndex bad_index;  ///< If the code is no error.
  };

  /// With the lock held.
  void drop_finished();

  std::mutex mutex_;
  std::deque<Command> commands_;
  std::uint64_t dropped_ = 0;
  std::optional<Failure> failure_;
};

/// Negative if the command failed, or cannot be asked.
cl_int status_of(cl_event event);

}  // namespace tenon::opencl
