#include "read/prefaulter.hpp"

#include <algorithm>
#include <atomic>

#include "platform/memory.hpp"
#include "transfer/parts.hpp"

namespace tenon::io {
namespace {

using platform::huge_page;
using Clock = std::chrono::steady_clock;

/// After this, Linux starts to return free memory to a host.
constexpr std::chrono::seconds free_page_reporting_delay(2);

/// Advice may split a mapping in two, and Linux allows a process 65,530 of them.
constexpr std::size_t max_regions = 10'000;

/// The whole huge pages of `tensor`, if its resource takes them straight from the system.
std::span<std::byte> huge_pages_of(const Tensor& tensor) {
  if (tensor.storage_bytes() < huge_page) return {};
  const MemoryTraits& traits = tensor.memory_traits();
  if (traits.kind != MemoryKind::host || traits.zeroed_from_bytes == 0 || !is_plain_memory(tensor))
    return {};
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % huge_page != 0) return {};
  return bytes.first(bytes.size() / huge_page * huge_page);
}

std::vector<std::span<std::byte>> regions_of(std::span<const TensorRead> reads) {
  std::vector<std::span<std::byte>> regions;
  for (const TensorRead& job : reads) {
    const std::span<std::byte> pages = huge_pages_of(job.destination);
    if (!pages.empty() && regions.size() < max_regions) regions.push_back(pages);
  }
  return regions;
}

/// Of the last load that had large tensors. Loads that overlap may mix these up, to no harm.
std::atomic<Clock::time_point> last_load_end;
std::atomic<std::uint64_t> last_load_reserved_bytes;

/// Whether the process has just loaded as much and freed it. It then keeps to huge pages: it pays
/// for them once, and finds them at hand in its next rounds, which with small ones it never would.
bool is_reloading() {
  const std::uint64_t reserved = Device().memory_usage().reserved_bytes;
  return last_load_reserved_bytes.exchange(reserved) >= reserved &&
         Clock::now() < last_load_end.load() + free_page_reporting_delay;
}

PagePolicy policy_for(const std::vector<std::span<std::byte>>& regions) {
  std::size_t bytes = 0;
  for (const std::span<std::byte> region : regions) bytes += region.size();
  return {bytes / huge_page, bytes > 0 && !is_reloading() ? PagePolicy::Phase::try_huge
                                                          : PagePolicy::Phase::keep_huge};
}

}  // namespace

Prefaulter::Prefaulter(std::span<const TensorRead> reads)
    : regions_(regions_of(reads)), policy_(policy_for(regions_)) {}

Prefaulter::~Prefaulter() {
  if (policy_.phase() == PagePolicy::Phase::try_small) advise(true);
  if (!regions_.empty()) last_load_end = Clock::now();
}

void Prefaulter::populate(const Tensor& destination, const Chunk& chunk) {
  const std::size_t start = chunk.start_byte(destination.dtype());
  const std::size_t end = start + chunk.bytes(destination.dtype());
  std::size_t at = (start + huge_page - 1) / huge_page * huge_page;
  if (regions_.empty() || at >= end) return;
  const std::span<std::byte> pages = huge_pages_of(destination);
  for (; at < std::min(end, pages.size()); at += huge_page) {
    std::unique_lock lock(mutex_);
    const PagePolicy::Phase phase = policy_.phase();
    lock.unlock();
    const PagePolicy::Duration time = platform::populate_pages(pages.data() + at, huge_page);
    lock.lock();
    if (phase != policy_.phase() || phase == PagePolicy::Phase::keep_huge) continue;
    policy_.record(time);
    // Each change of advice waits for all page faults, so the other threads are held meanwhile.
    if (phase != policy_.phase()) advise(policy_.phase() == PagePolicy::Phase::keep_huge);
  }
}

void Prefaulter::advise(bool wants_huge) const {
  for (const std::span<std::byte> region : regions_) {
    platform::advise_huge_pages(region.data(), region.size(), wants_huge);
  }
}

}  // namespace tenon::io
