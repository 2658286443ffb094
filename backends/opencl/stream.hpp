// Streams are in-order command queues, and events are markers in them.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "argument_buffers.hpp"
#include "gpu/stream.hpp"
#include "hardware.hpp"
#include "pending_commands.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::opencl {

class Queue final : public gpu::Stream {
 public:
  /// Makes a queue if `borrowed` is null. Throws if that queue does not suit.
  Queue(const Hardware& hardware, cl_command_queue borrowed);

  /// Calls one of the clEnqueue functions, given its parameters between the queue and the wait
  /// list, and starts the command.
  template <class Function, class... Arguments>
  void enqueue(const char* operation, Function function, Arguments... arguments) {
    submit(operation, [&](cl_event* event) {
      return function(queue_.get(), arguments..., 0, nullptr, event);
    });
  }

  ArgumentBuffers& argument_buffers() { return argument_buffers_; }

  void* native_handle() noexcept override { return queue_.get(); }
  void check_indices(const std::function<void(void*)>& launch) override;

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  /// Queues the reading of what kernels have noted since the last time, so that a wait meets it.
  void collect_bad_index();

  /// Waits for everything in the queue, and returns what `clFinish` did.
  cl_int finish();

  /// Returns the command's number in `pending_`.
  template <class Command>
  std::uint64_t submit(const char* operation, Command command,
                       std::unique_ptr<gpu::BadIndex> report = nullptr) {
    gpu::refuse_forked_child();
    std::unique_lock guard(order_);
    cl_event event = nullptr;
    check(command(&event), operation);
    const std::uint64_t number = pending_->add(event, operation, std::move(report));
    guard.unlock();
    // Until then a driver need not start it, and another queue may not wait for it.
    TENON_CL_CALL(clFlush, queue_.get());
    return number;
  }

  cl_context context_;
  Owned<cl_command_queue> queue_;
  /// Each queue has its own, since a driver may order the queues that use one buffer.
  ArgumentBuffers argument_buffers_{context_};
  bool has_clock_ = true;
  std::shared_ptr<PendingCommands> pending_ = PendingCommands::make();
  std::mutex order_;  ///< Keeps `pending_` in the queue's order.

  std::mutex
      bad_index_mutex_;  ///< Keeps kernels from coming between a reading and the next clearing.
  Owned<cl_mem> bad_index_;
  bool is_checking_ = false;
};

}  // namespace tenon::opencl

#define TENON_CL_ENQUEUE(queue, function, ...) (queue).enqueue(#function, function, __VA_ARGS__)
