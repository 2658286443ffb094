// One device's kernels, each built at its first use and kept in memory and on disk.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/disk_cache.hpp"
#include "gpu/driver.hpp"
#include "gpu/process.hpp"
#include "tenon/plugin/backend.hpp"

namespace tenon::gpu {

/// Thread-safe. A build holds up only the threads that need it.
class KernelCache {
 public:
  /// `backend` names the folder on disk.
  KernelCache(const Driver& driver, IHost& host, std::string_view backend);

  const Driver& driver() const { return driver_; }

  /// The driver is asked once, and no sooner, because it may have to load its compiler.
  const Abilities& abilities() {
    refuse_forked_child();
    std::call_once(has_asked_, [&] { abilities_ = driver_.abilities(); });
    return abilities_;
  }

  /// `write` returns the `Program`, and is called only if the kernel has yet to be built. So
  /// `family` and `key` must hold all that its text depends on. Kernels are never dropped.
  template <class Write>
  Kernel& get(std::string_view family, std::span<const std::int32_t> key, Write write) {
    Entry& entry = find({family, key});
    if (!entry.is_built.load(std::memory_order_acquire)) {
      const std::lock_guard guard(entry.mutex);
      if (!entry.kernel) entry.kernel = build(write());
      entry.is_built.store(true, std::memory_order_release);
    }
    return *entry.kernel;
  }

 private:
  struct Key {
    std::string_view family;
    std::span<const std::int32_t> numbers;

    bool operator<(const Key& other) const;
  };

  struct Entry {
    std::string family;  ///< With `numbers`, what its `Key` points to.
    std::vector<std::int32_t> numbers;
    std::mutex mutex;
    std::atomic<bool> is_built{false};
    std::unique_ptr<Kernel> kernel;
  };

  Entry& find(const Key& key);
  std::unique_ptr<Kernel> build(const Program& program);
  std::unique_ptr<Kernel> load_or_compile(const Program& program) const;
  void log(LogLevel level, const std::string& text) const { host_.log(level, text.c_str()); }

  const Driver& driver_;
  std::once_flag has_asked_;
  Abilities abilities_;
  IHost& host_;
  DiskCache disk_;
  std::mutex mutex_;
  std::map<Key, std::unique_ptr<Entry>> entries_;
};

}  // namespace tenon::gpu
