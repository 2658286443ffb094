// Streams and their events.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "gpu/stream.hpp"
#include "timeline.hpp"

namespace tenon::vulkan {

/// What a job may name: a stream that runs its commands, or one that keeps them for a recording.
class Stream : public gpu::Stream {
 public:
  static Stream& of(IStream* stream) { return *static_cast<Stream*>(stream); }

  virtual void add(const std::function<void(Commands&)>& record) = 0;
};

class RunningStream final : public Stream {
 public:
  RunningStream(const Hardware& hardware, Memory& arguments, std::shared_ptr<Timeline> timeline)
      : hardware_(hardware),
        timeline_(std::move(timeline)),
        bad_index_(std::make_shared<BadIndexSlot>(arguments)) {}
  ~RunningStream() override;

  static Timeline& timeline_of(IStream* stream) {
    return *static_cast<RunningStream*>(stream)->timeline_;
  }

  void* native_handle() noexcept override { return timeline_.get(); }
  void add(const std::function<void(Commands&)>& record) override;
  void check_indices(const std::function<void(void*)>& launch) override;

 private:
  void do_synchronize() override;
  IEvent* do_record(bool timed) override;
  bool try_wait(IEvent& event) override;

  const Hardware& hardware_;
  std::shared_ptr<Timeline> timeline_;
  std::shared_ptr<BadIndexSlot> bad_index_;
  std::atomic<int> checking_{0};  ///< So many threads are in `check_indices`.
};

/// One device's. Thread-safe.
class Streams final : public plugin::Streams {
 public:
  Streams(const Hardware& hardware, Memory& arguments)
      : hardware_(hardware), arguments_(arguments) {}

  /// Throws `std::invalid_argument` unless one of its streams has that handle.
  std::shared_ptr<Timeline> find(void* native_handle);

 private:
  IStream* do_open_stream(void* borrowed) override;

  const Hardware& hardware_;
  Memory& arguments_;
  std::mutex mutex_;
  std::map<void*, std::weak_ptr<Timeline>> timelines_;
  std::size_t opened_ = 0;
};

}  // namespace tenon::vulkan
