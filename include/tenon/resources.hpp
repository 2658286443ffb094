// Memory resources that stack on another one. All are thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tenon/device.hpp"
#include "tenon/export.hpp"
#include "tenon/plugin/memory.hpp"

namespace tenon {

/// Passes every call upstream. Derive from it to write an adaptor.
class TENON_API ResourceAdaptor : public IMemoryResource {
 public:
  explicit ResourceAdaptor(ResourcePtr upstream);
  ResourceAdaptor(const ResourceAdaptor&) = delete;
  ResourceAdaptor& operator=(const ResourceAdaptor&) = delete;
  virtual ~ResourceAdaptor();

  const ResourcePtr& upstream() const noexcept { return upstream_; }

  const MemoryTraits* traits() const noexcept override { return traits_; }
  Status allocate(const AllocationRequest* request, Allocation* result,
                  Message* message) noexcept override;
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;
  void label(void* handle, const char* name) noexcept override;

 private:
  ResourcePtr upstream_;
  const MemoryTraits* traits_ = nullptr;
};

struct AllocationStats {
  std::uint64_t live_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::uint64_t total_bytes = 0;
  std::uint64_t live_count = 0;
  std::uint64_t peak_count = 0;
  std::uint64_t total_count = 0;
};

struct LiveAllocation {
  std::string name;  ///< Of the tensor that it was made for; may be empty.
  std::uint64_t bytes = 0;
};

struct TrackingOptions {
  bool log = false;  ///< Logs each allocation and release, whatever the log level.
};

/// Counts the bytes that are requested of it.
class TENON_API TrackingResource final : public ResourceAdaptor {
 public:
  explicit TrackingResource(ResourcePtr upstream, TrackingOptions options = {});
  ~TrackingResource() override;

  AllocationStats stats() const;

  /// Largest first.
  std::vector<LiveAllocation> live() const;

  Status allocate(const AllocationRequest* request, Allocation* result,
                  Message* message) noexcept override;
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;
  void label(void* handle, const char* name) noexcept override;

 private:
  struct Ledger;
  std::unique_ptr<Ledger> ledger_;
  TrackingOptions options_;
};

/// Reports out-of-memory rather than hold more than a limit.
class TENON_API LimitResource final : public ResourceAdaptor {
 public:
  LimitResource(ResourcePtr upstream, std::uint64_t limit_bytes);

  std::uint64_t used_bytes() const noexcept { return used_; }
  std::uint64_t limit() const noexcept { return limit_; }

  /// A limit below what is in use only stops new allocations.
  void set_limit(std::uint64_t bytes) noexcept { limit_ = bytes; }

  Status allocate(const AllocationRequest* request, Allocation* result,
                  Message* message) noexcept override;
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  std::atomic<std::uint64_t> used_{0};
  std::atomic<std::uint64_t> limit_;
};

struct CachingOptions {
  /// It also reserves at most twice the peak of live bytes plus 64 MiB, until `set_capacity`. The
  /// peak is that since the last `release_cached`. At that bound, a block of up to twice the size
  /// serves a request before any is evicted.
  bool follows_use = false;
};

/// Keeps freed blocks, up to `capacity_bytes` in all, and hands them out again: at once to
/// the stream that last used them, and to others when that use is done. When upstream is
/// out of memory, it releases them and tries once more. The oldest blocks go first, and none is
/// split. Blocks of up to 256 KiB are kept in 32 pools, so that threads rarely meet.
class TENON_API CachingResource final : public ResourceAdaptor {
 public:
  CachingResource(ResourcePtr upstream, std::uint64_t capacity_bytes, CachingOptions options = {});
  ~CachingResource() override;

  /// What a request reserves upstream. Up to 1 MiB there are four sizes for each doubling. Above
  /// that it adds at most 12.5%, and under 2 MiB.
  static std::uint64_t block_bytes(std::uint64_t bytes) noexcept;

  std::uint64_t cached_bytes() const noexcept;
  void release_cached() noexcept;

  /// As `deallocate` with no queue, but the block goes upstream at once.
  void discard(void* handle, std::uint64_t bytes) noexcept;

  /// Also releases what is cached.
  void set_capacity(std::uint64_t bytes) noexcept;

  const MemoryTraits* traits() const noexcept override;
  Status allocate(const AllocationRequest* request, Allocation* result,
                  Message* message) noexcept override;
  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

 private:
  struct Pools;
  std::unique_ptr<Pools> pools_;
};

}  // namespace tenon
