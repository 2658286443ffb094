// A stream's work, in batches that count up a timeline semaphore.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "commands.hpp"
#include "gpu/arguments.hpp"
#include "gpu/pending_work.hpp"

namespace tenon::vulkan {

/// Where kernels note an index that is out of range, for the host to read.
class BadIndexSlot {
 public:
  explicit BadIndexSlot(Memory& arguments);

  void* handle() const { return memory_.get(); }

  /// Throws what has been noted, once.
  void throw_if_bad();

 private:
  std::shared_ptr<void> memory_;
  gpu::BadIndex* noted_;
};

/// Thread-safe. A stream shares it with its events, which may outlive the stream.
class Timeline final : public gpu::PendingWork {
 public:
  Timeline(const Hardware& hardware, Memory& arguments, Hardware::Queue& queue);

  /// Has `record` add commands to the open batch, which is submitted if the device needs work. The
  /// next wait for them throws what `slot`, if any, has noted.
  void add(const std::function<void(Commands&)>& record,
           const std::shared_ptr<BadIndexSlot>& slot = {});

  /// Holds later commands back until a position of `other` that it has submitted.
  void follow(const Timeline& other, std::uint64_t position);

  /// Submits the open batch, and gives the position that follows all the work so far.
  std::uint64_t flush();

  bool has_reached(std::uint64_t position) const { return position_now() >= position; }
  void wait_for(std::uint64_t position) const;

  /// Throws, once, a failure of the work that has ended.
  void throw_failure();

  bool has_finished() override;

 private:
  using Semaphore = std::shared_ptr<VkSemaphore_T>;

  std::uint64_t position_now() const;

  // With the lock held.
  Commands& open_batch();
  void submit() noexcept;
  void recycle_finished();

  const Hardware& hardware_;
  Memory& arguments_;
  Hardware::Queue& queue_;
  Semaphore semaphore_;
  std::mutex mutex_;
  std::list<Commands> idle_;     ///< The first is the open batch.
  std::list<Commands> running_;  ///< The last ends at `submitted_`.
  std::uint64_t submitted_ = 0;
  std::map<Semaphore, std::uint64_t> awaited_;                    ///< By the open batch.
  std::map<std::shared_ptr<BadIndexSlot>, std::uint64_t> slots_;  ///< With their last uses.
  std::exception_ptr failure_;
};

}  // namespace tenon::vulkan
