// What the core's tests share.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "tenon/tenon.hpp"

/// The expression must throw that standard exception, with `words` in its message.
#define CHECK_REFUSED(words, ...) TENON_CHECK_ERROR("invalid_argument", words, __VA_ARGS__)
#define CHECK_OVERFLOWS(words, ...) TENON_CHECK_ERROR("overflow_error", words, __VA_ARGS__)
#define CHECK_OUT_OF_MEMORY(words, ...) TENON_CHECK_ERROR("bad_alloc", words, __VA_ARGS__)
#define TENON_CHECK_ERROR(type, words, ...) \
  ::tenon::test::check_error(type, words, #__VA_ARGS__, [&] { static_cast<void>(__VA_ARGS__); })

namespace tenon::test {

using Ints = std::vector<int>;

inline constexpr std::int64_t kib = 1 << 10;
inline constexpr std::int64_t mib = 1 << 20;
inline constexpr std::int64_t int64_max = std::numeric_limits<std::int64_t>::max();
inline constexpr std::int64_t int64_min = std::numeric_limits<std::int64_t>::min();
inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

void check_error(const std::string& type, const char* words, const char* expression,
                 const std::function<void()>& body);

/// A device with only the job families that have no decomposition.
Device basic_ops();

/// A device whose memory the host cannot read, and which works only when it is synchronised.
Device opaque(int index = 0);

/// i32 values 0, 1, 2, ... in row-major order.
Tensor counting(const Shape& shape, Device device = {});

/// Holds `tensor` to a shape and to values in row-major order.
void check_holds(const Tensor& tensor, const Shape& shape, const Ints& values);

Ints ints(const Tensor& tensor);

/// Runs `body(0)` to `body(count - 1)` on threads of their own, and waits for them.
void on_threads(int count, const std::function<void(int)>& body);

/// Host memory that counts its use, and hands out blocks that are full of ones.
class HeapResource final : public plugin::MemoryResource {
 public:
  explicit HeapResource(const MemoryTraits& traits = host_memory_traits())
      : MemoryResource(traits) {}

  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override;

  std::atomic<std::uint64_t> capacity{unlimited};
  std::atomic<std::uint64_t> live_bytes{0};
  std::atomic<int> allocations{0};

 private:
  Allocation do_allocate(const AllocationRequest& request) override;
};

/// Collects the log while it lives, then restores the default level and handler.
class CapturedLog {
 public:
  CapturedLog();
  ~CapturedLog();

  std::vector<std::string> lines;
  std::vector<LogLevel> levels;
};

/// Gives a device its built-in resource, with nothing cached and no limit, at both ends of a scope.
class FreshMemory {
 public:
  explicit FreshMemory(Device device = {}) : device_(device) { reset(); }
  ~FreshMemory() { reset(); }

 private:
  void reset() const;

  Device device_;
};

/// The most bytes that tensors made by `body` hold at once.
std::uint64_t peak_bytes_of(const std::function<void()>& body);

}  // namespace tenon::test
