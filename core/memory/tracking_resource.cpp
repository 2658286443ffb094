#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "support/leaf_lock.hpp"
#include "support/log.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/resources.hpp"
#include "tenon/text.hpp"

namespace tenon {
namespace {

void log_change(const MemoryTraits& traits, std::string_view verb, const LiveAllocation& allocation,
                const AllocationStats& stats) noexcept try {
  const std::string name = allocation.name.empty() ? "" : " of " + quote(allocation.name);
  detail::write_log(LogLevel::info,
                    fmt::format("{}:{} {} {}{} ({} live, peak {})", traits.backend,
                                traits.device_index, verb, format_bytes(allocation.bytes), name,
                                format_bytes(stats.live_bytes), format_bytes(stats.peak_bytes)));
} catch (const std::bad_alloc&) {
  // Only the line is lost.
}

}  // namespace

struct TrackingResource::Ledger {
  detail::LeafLock lock;
  AllocationStats stats;
  std::unordered_map<void*, LiveAllocation> live;

  AllocationStats add(void* handle, std::uint64_t bytes) {
    const std::lock_guard guard(lock);
    live[handle].bytes = bytes;
    stats.total_bytes += bytes;
    stats.total_count += 1;
    stats.peak_bytes = std::max(stats.peak_bytes, stats.live_bytes += bytes);
    stats.peak_count = std::max(stats.peak_count, stats.live_count += 1);
    return stats;
  }
};

TrackingResource::TrackingResource(ResourcePtr upstream, TrackingOptions options)
    : ResourceAdaptor(std::move(upstream)),
      ledger_(std::make_unique<Ledger>()),
      options_(options) {}

TrackingResource::~TrackingResource() = default;

AllocationStats TrackingResource::stats() const {
  const std::lock_guard guard(ledger_->lock);
  return ledger_->stats;
}

std::vector<LiveAllocation> TrackingResource::live() const {
  std::vector<LiveAllocation> live;
  {
    const std::lock_guard guard(ledger_->lock);
    for (const auto& entry : ledger_->live) live.push_back(entry.second);
  }
  std::sort(live.begin(), live.end(), [](const LiveAllocation& a, const LiveAllocation& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  return live;
}

Status TrackingResource::allocate(const AllocationRequest* request, Allocation* result,
                                  Message* message) noexcept {
  Status status = upstream()->allocate(request, result, message);
  if (status != Status::ok) return status;
  status = plugin::guard(message, [&] {
    const AllocationStats stats = ledger_->add(result->handle, request->bytes);
    if (options_.log) log_change(*traits(), "allocated", {"", request->bytes}, stats);
    return Status::ok;
  });
  if (status != Status::ok) upstream()->deallocate(result->handle, request->bytes, request->queue);
  return status;
}

void TrackingResource::deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept {
  std::unique_lock guard(ledger_->lock);
  const auto entry = ledger_->live.extract(handle);
  ledger_->stats.live_bytes -= bytes;
  ledger_->stats.live_count -= 1;
  const AllocationStats stats = ledger_->stats;
  guard.unlock();
  if (options_.log && entry) log_change(*traits(), "freed", entry.mapped(), stats);
  upstream()->deallocate(handle, bytes, queue);
}

void TrackingResource::label(void* handle, const char* name) noexcept try {
  upstream()->label(handle, name);
  const std::lock_guard guard(ledger_->lock);
  const auto entry = ledger_->live.find(handle);
  if (entry != ledger_->live.end()) entry->second.name = name;
} catch (const std::bad_alloc&) {
  // The allocation keeps its old name.
}

}  // namespace tenon
