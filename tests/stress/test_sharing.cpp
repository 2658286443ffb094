// Threads that use the same weights, file, recording and profiler, as a server's do.
#include <atomic>

#include "streams/rig.hpp"
#include "stress/job_values.hpp"
#include "stress/threads.hpp"
#include "support/folder.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

/// Each weight's first use is on the threads.
void share_weights(Device device) {
  const Folder folder;
  Weights stored;
  stored.set_quantized("blocks", quantize(full({64, 256}, 2.0F), QuantFormat::q4_0));
  save(folder.path("model.gguf"), stored);
  const Checkpoint file(folder.path("model.gguf"));
  const QuantizedTensor blocks = file.read_quantized("blocks", {}, {.device = device});
  const Tensor kernel = full({8, 3, 3, 8}, 0.125F, {}, device).permute({0, 3, 1, 2});
  const Tensor cache = full({1, 300, 16}, 4, DType::f16, device);
  std::atomic<int> right = 0;
  on_threads([&](int thread) {
    const StreamScope scope(thread % 2 == 0 ? Stream(device) : Stream());
    const Tensor input = full({1 + thread, 256}, 127.0F, {}, device);
    const Tensor image = ones({1, 8, 4 + 2 * thread, 12}, device);
    const Tensor query = ones({2, 1 + 2 * thread, 16}, device);
    Tensor sums;
    Tensor pixels;
    Tensor seen;
    const auto step = [&] {
      sums = linear(input, blocks);
      pixels = conv2d(image, kernel);
      seen = scaled_dot_product_attention(query, cache, cache);
    };
    thread % 4 < 2 ? step() : record(device, step).replay();
    right += is_all(sums, 2 * 127 * 256) && is_all(pixels.reshape({8, -1}), 9) &&
             is_all(seen.flatten(0, 1), 4) &&
             is_all(file.read("blocks", {.device = device, .dequantize = true}), 2);
  });
  CHECK(right == thread_count);
}

void share_a_profiler(Device device) {
  constexpr int calls = 100;
  const Profiler profiler;
  on_threads([&](int thread) {
    const StreamScope scope(thread % 2 == 0 ? Stream(device) : Stream());
    const Tensor values = ones({4}, device);
    for (int call = 0; call < calls; ++call) {
      neg(values, {.out = values});
      if (call % 16 == thread) static_cast<void>(Profiler().table() + profiler.table());
    }
  });
  std::uint64_t counted = 0;
  for (const OpProfile& row : profiler.ops()) counted += row.op == "neg" ? row.calls : 0;
  CHECK(counted == thread_count * calls);
}

}  // namespace

TEST_CASE("eight threads share weights, a file and a profiler", "[threads]") {
  const Rig rig({.workers = 2});
  for (const Device device : {Device(), rig.device}) {
    share_weights(device);
    share_a_profiler(device);
  }
}

TEST_CASE("eight threads share weights and a profiler on vulkan", "[.vulkan_threads]") {
  share_weights(device("vulkan"));
  share_a_profiler(device("vulkan"));
}

TEST_CASE("replays of one recording from eight threads take turns", "[threads]") {
  const Tensor weight = ones({64, 128});
  const Tensor input = ones({1, 128});
  const Tensor total = zeros({1, 64});
  const Recording step =
      record(Device(), [&] { add(total, linear(input, weight), {.out = total}); });
  on_threads([&](int /*thread*/) {
    for (int replay = 0; replay < 20; ++replay) step.replay();
  });
  CHECK(is_all(total, thread_count * 20 * 128));
}

}  // namespace tenon::test
