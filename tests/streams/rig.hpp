// A simulated backend for one test case alone, and the means to steer it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "backends/simulator.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {

using Ints = std::vector<int>;

inline constexpr std::int64_t mib = 1 << 20;

/// Declare it before the tensors and streams. When it ends, it checks that the backend saw no
/// misuse, and has all its memory and streams back.
class Rig {
 public:
  explicit Rig(const Features& features = {});
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig();

  /// A new stream that runs nothing until `resume`, or until the host blocks on it.
  Stream held_stream() const { return hold(Stream(device)); }
  Stream hold(const Stream& stream) const;
  void resume(const Stream& stream) const;

  /// So nothing has blocked on it.
  bool is_held(const Stream& stream) const;

  /// Queues a kernel that Tenon knows nothing of, on the i32 elements at `memory`.
  void launch(const Stream& stream, void* memory, const std::function<void(int*)>& kernel) const;

  std::int64_t calls(Call call) const { return backend.counts.of(call); }

  /// Four i32 elements of `value`, on the current stream.
  Tensor filled(int value) const { return full({4}, value, DType::i32, device); }

  /// i32 on the cpu, in the device's pinned memory.
  Tensor pinned(int value, std::int64_t count = 4) const;

  Simulator& backend;
  const Device device;
  const Device peer;
};

/// Of a simulated device's stream.
const QueuePtr& queue_of(const Stream& stream);

/// The value that all elements have. Throws if they differ.
int value_of(const Tensor& tensor);

/// The memory's handle, got with no effect on ordering.
void* handle_of(const Tensor& tensor);

}  // namespace tenon::test

/// The statement must throw, with `words` in what `error_of` gives.
#define CHECK_ERROR(words, ...) \
  CHECK_THAT(error_of([&] { static_cast<void>(__VA_ARGS__); }), contains(words))
