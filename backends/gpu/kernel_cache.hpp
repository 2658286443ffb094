// One device's kernels, each built at its first use and kept in memory and on disk.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "gpu/disk_cache.hpp"
#include "gpu/driver.hpp"
#include "gpu/source.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon::gpu {

using KernelPtr = std::shared_ptr<Kernel>;

struct CachePolicy {
  /// A spec is worth compiling once its jobs add up to more elements than this.
  std::int64_t specialise_after = 4 << 20;
  /// Beyond this, the least recently used spec is forgotten, with its kernel.
  std::size_t max_specs = 2048;

  /// The defaults, changed by `TENON_SPECIALISE_AFTER`.
  static CachePolicy from_environment(IHost& host);
};

/// Thread-safe. A compilation holds up only the threads that need it.
class KernelCache {
 public:
  /// `backend` names the folder on disk.
  KernelCache(const Driver& driver, IHost& host, std::string_view backend, CachePolicy policy);

  const Driver& driver() const { return driver_; }
  const CachePolicy& policy() const { return policy_; }

  /// The driver is asked once, and no sooner, because it may have to load its compiler.
  const Abilities& abilities();

  KernelPtr get(const KernelSpec& spec);

  /// Adds `elements` to the work of `spec`, and says whether that is now worth compiling.
  bool should_specialise(const KernelSpec& spec, std::int64_t elements);

 private:
  struct Entry {
    std::uint64_t last_use = 0;  ///< Under the cache's lock, as is `elements`.
    std::int64_t elements = 0;
    std::mutex building;
    std::unique_ptr<Kernel> kernel;
  };

  std::shared_ptr<Entry> find(const KernelSpec& spec);
  std::unique_ptr<Kernel> build(const Program& program);
  std::unique_ptr<Kernel> load_or_compile(const Program& program) const;
  void log(LogLevel level, const std::string& text) const { host_.log(level, text.c_str()); }

  const Driver& driver_;
  IHost& host_;
  CachePolicy policy_;
  DiskCache disk_;
  std::once_flag has_asked_;
  Abilities abilities_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  std::uint64_t uses_ = 0;
};

}  // namespace tenon::gpu
