#include "stream.hpp"

#include <chrono>
#include <stdexcept>
#include <thread>
#include <utility>

namespace tenon::vulkan {
namespace {

constexpr std::chrono::seconds max_wait_for_timestamp{1};

using QueryPool = std::shared_ptr<VkQueryPool_T>;

class Event final : public plugin::Event {
 public:
  Event(const Hardware& hardware, std::shared_ptr<Timeline> timeline, QueryPool timestamp)
      : hardware_(hardware),
        timeline_(std::move(timeline)),
        position_(timeline_->flush()),
        timestamp_(std::move(timestamp)) {}

  /// False if `stream` is another device's.
  bool try_hold_back(const Hardware& device, Timeline& stream) const {
    if (&device == &hardware_) stream.follow(*timeline_, position_);
    return &device == &hardware_;
  }

 private:
  void do_wait() override {
    timeline_->wait_for(position_);
    timeline_->throw_failure();
  }

  bool is_done() override { return timeline_->has_reached(position_); }

  double do_seconds_since(IEvent& earlier) override {
    // The clock may have fewer than 64 bits, and wraps.
    const std::uint32_t spare_bits = 64 - hardware_.timestamp_bits;
    const std::uint64_t elapsed = (ticks() - static_cast<Event&>(earlier).ticks()) << spare_bits;
    return static_cast<double>(static_cast<std::int64_t>(elapsed) >> spare_bits) *
           hardware_.limits().timestampPeriod * 1e-9;
  }

  std::uint64_t ticks() const {
    gpu::refuse_forked_child();
    std::uint64_t ticks = 0;
    // MoltenVK has the result a moment after the semaphore. Vulkan's own wait would never end for a
    // batch that was dropped.
    const auto deadline = std::chrono::steady_clock::now() + max_wait_for_timestamp;
    for (;; std::this_thread::yield()) {
      const VkResult code =
          api.vkGetQueryPoolResults(hardware_.device(), timestamp_.get(), 0, 1, sizeof ticks,
                                    &ticks, sizeof ticks, VK_QUERY_RESULT_64_BIT);
      if (code == VK_SUCCESS) return ticks;
      if (code != VK_NOT_READY || std::chrono::steady_clock::now() > deadline)
        fail(code, "vkGetQueryPoolResults");
    }
  }

  const Hardware& hardware_;
  std::shared_ptr<Timeline> timeline_;
  std::uint64_t position_;
  QueryPool timestamp_;
};

}  // namespace

RunningStream::~RunningStream() {
  if (!gpu::is_forked_child()) timeline_->flush();
}

void RunningStream::add(const std::function<void(Commands&)>& record) {
  timeline_->add(record, checking_ > 0 ? bad_index_ : nullptr);
}

void RunningStream::check_indices(const std::function<void(void*)>& launch) {
  ++checking_;
  try {
    launch(bad_index_->handle());
  } catch (...) {
    --checking_;
    throw;
  }
  --checking_;
}

void RunningStream::do_synchronize() {
  timeline_->wait_for(timeline_->flush());
  timeline_->throw_failure();
}

IEvent* RunningStream::do_record(bool timed) {
  QueryPool timestamp;
  if (timed) {
    if (hardware_.timestamp_bits == 0)
      throw std::invalid_argument("the device has no clock for timed events");
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = 1};
    timestamp = TENON_VK_CREATE(QueryPool, hardware_.device(), info);
    add([&](Commands& commands) {
      commands.hold(timestamp);
      VkCommandBuffer buffer = commands.next();
      api.vkCmdResetQueryPool(buffer, timestamp.get(), 0, 1);
      api.vkCmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamp.get(), 0);
    });
  }
  return new Event(hardware_, timeline_, std::move(timestamp));
}

bool RunningStream::try_wait(IEvent& event) {
  return static_cast<Event&>(event).try_hold_back(hardware_, *timeline_);
}

std::shared_ptr<Timeline> Streams::find(void* native_handle) {
  gpu::refuse_forked_child();
  const std::lock_guard guard(mutex_);
  const auto found = timelines_.find(native_handle);
  if (auto timeline = found != timelines_.end() ? found->second.lock() : nullptr) return timeline;
  throw std::invalid_argument(
      "the handle is not the native_handle() of one of this device's streams");
}

IStream* Streams::do_open_stream(void* borrowed) {
  if (borrowed != nullptr) return new RunningStream(hardware_, arguments_, find(borrowed));
  gpu::refuse_forked_child();
  const std::lock_guard guard(mutex_);
  const auto timeline = std::make_shared<Timeline>(
      hardware_, arguments_, hardware_.queues[opened_++ % hardware_.queues.size()]);
  gpu::keep_until_finished(timeline);
  std::erase_if(timelines_, [](const auto& each) { return each.second.expired(); });
  timelines_[timeline.get()] = timeline;
  return new RunningStream(hardware_, arguments_, timeline);
}

}  // namespace tenon::vulkan
