#include "timeline.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "gpu/stream.hpp"

namespace tenon::vulkan {
namespace {

// A submission costs as much as tens of launches. So commands gather while the device has other
// batches to run, and the host waits if it gets far ahead.
constexpr std::size_t min_running_batches = 2;
constexpr std::size_t max_running_batches = 64;
constexpr std::size_t max_batch_commands = 64;
constexpr std::size_t max_idle_batches = 8;

}  // namespace

BadIndexSlot::BadIndexSlot(Memory& arguments)
    : memory_(arguments.allocate_shared(sizeof(gpu::BadIndex))),
      noted_(new (arguments.at(handle()).host()) gpu::BadIndex{}) {}

// Not an exchange: atomic operations need not work across a bus.
void BadIndexSlot::throw_if_bad() {
  volatile gpu::BadIndex& noted = *noted_;
  const std::int64_t extent = noted.extent;
  if (extent == 0) return;
  noted.extent = 0;
  if (extent < 0) {
    throw std::runtime_error(
        "a kernel passed lavapipe's limit of 65535 loop iterations, so its result is wrong; "
        "split the job, or use the cpu device");
  }
  gpu::throw_bad_index({noted.index, extent});
}

Timeline::Timeline(const Hardware& hardware, Memory& arguments, Hardware::Queue& queue)
    : hardware_(hardware), arguments_(arguments), queue_(queue) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  semaphore_ = TENON_VK_CREATE(Semaphore, hardware.device(), info);
}

std::uint64_t Timeline::position_now() const {
  gpu::refuse_forked_child();
  std::uint64_t position = 0;
  TENON_VK(vkGetSemaphoreCounterValue, hardware_.device(), semaphore_.get(), &position);
  // After a reset of the GPU, NVIDIA's driver gives this, and lets every wait succeed.
  if (position == UINT64_MAX) fail(VK_ERROR_DEVICE_LOST, "vkGetSemaphoreCounterValue");
  return position;
}

void Timeline::wait_for(std::uint64_t position) const {
  gpu::refuse_forked_child();
  VkSemaphore semaphore = semaphore_.get();
  const VkSemaphoreWaitInfo info{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &position};
  do {
    const VkResult code = api.vkWaitSemaphores(hardware_.device(), &info, UINT64_MAX);
    if (code != VK_TIMEOUT) check(code, "vkWaitSemaphores");
  } while (!has_reached(position));
}

Commands& Timeline::open_batch() {
  if (idle_.empty()) idle_.emplace_back(hardware_, arguments_, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  return idle_.front();
}

void Timeline::recycle_finished() {
  if (running_.empty()) return;
  for (const std::uint64_t unfinished = submitted_ - position_now();
       running_.size() > unfinished;) {
    running_.front().reset();
    idle_.splice(idle_.end(), running_, running_.begin());
    if (idle_.size() > max_idle_batches) idle_.pop_back();
  }
}

void Timeline::add(const std::function<void(Commands&)>& record,
                   const std::shared_ptr<BadIndexSlot>& slot) {
  gpu::refuse_forked_child();
  gpu::finish_work_at_exit();
  const std::lock_guard guard(mutex_);
  if (running_.size() >= max_running_batches) wait_for(submitted_ - max_running_batches / 2);
  recycle_finished();
  Commands& batch = open_batch();
  if (slot) slots_[slot] = submitted_ + 1;
  record(batch);
  if (running_.size() < min_running_batches || batch.count() >= max_batch_commands) submit();
}

// Only what has been submitted is awaited, so streams that share a queue cannot block each other.
void Timeline::follow(const Timeline& other, std::uint64_t position) {
  if (&other == this || other.has_reached(position)) return;
  const std::lock_guard guard(mutex_);
  submit();
  open_batch();
  std::uint64_t& awaited = awaited_[other.semaphore_];
  awaited = std::max(awaited, position);
}

// A batch that cannot be submitted is dropped, and the next wait says so.
void Timeline::submit() noexcept {
  if (idle_.empty() || (idle_.front().count() == 0 && awaited_.empty())) return;
  try {
    std::vector<VkSemaphore> semaphores;
    std::vector<std::uint64_t> positions;
    for (const auto& [semaphore, position] : awaited_) {
      idle_.front().hold(semaphore);
      semaphores.push_back(semaphore.get());
      positions.push_back(position);
    }
    const auto waits = static_cast<std::uint32_t>(semaphores.size());
    const std::vector<VkPipelineStageFlags> stages(waits, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    VkCommandBuffer buffer = idle_.front().finish();
    VkSemaphore own = semaphore_.get();
    const std::uint64_t end = submitted_ + 1;
    const VkTimelineSemaphoreSubmitInfo values{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                               nullptr,
                                               waits,
                                               positions.data(),
                                               1,
                                               &end};
    const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            &values,
                            waits,
                            semaphores.data(),
                            stages.data(),
                            1,
                            &buffer,
                            1,
                            &own};
    const std::lock_guard guard(queue_.mutex);
    TENON_VK(vkQueueSubmit, queue_.handle, 1, &info, nullptr);
  } catch (const std::exception&) {
    if (!failure_) failure_ = std::current_exception();
    idle_.front().reset();
    return;
  }
  ++submitted_;
  awaited_.clear();
  running_.splice(running_.end(), idle_, idle_.begin());
}

std::uint64_t Timeline::flush() {
  gpu::refuse_forked_child();
  const std::lock_guard guard(mutex_);
  submit();
  return submitted_;
}

void Timeline::throw_failure() {
  const std::lock_guard guard(mutex_);
  recycle_finished();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  for (const auto& [slot, last_use] : slots_) slot->throw_if_bad();
  std::erase_if(slots_,
                [&](const auto& each) { return each.second <= submitted_ - running_.size(); });
}

bool Timeline::has_finished() try { return has_reached(flush()); } catch (const DeviceLost&) {
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace tenon::vulkan
