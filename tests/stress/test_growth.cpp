// Ten times the usual size. Memory is checked, and processor time is printed.
#include <ctime>
#include <iostream>

#include "io/files.hpp"
#include "streams/rig.hpp"
#include "support/folder.hpp"
#include "support/heap.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

struct Expense {
  double seconds;
  std::int64_t heap_bytes;  ///< Freed or not, so it also shows repeated copying.
  std::uint64_t peak_bytes;
};

using SizedJob = std::function<void(std::int64_t size)>;

Expense expense_of(const SizedJob& job, std::int64_t size, Device device) {
  const auto tracker = std::make_shared<TrackingResource>(device.memory_resource());
  device.set_memory_resource(tracker);
  const std::int64_t heap_bytes = heap::allocated_bytes();
  const std::clock_t start = std::clock();
  job(size);
  device.synchronize();
  device.set_memory_resource(nullptr);
  return {static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC,
          heap::allocated_bytes() - heap_bytes, tracker->stats().peak_bytes};
}

/// A container that doubles may take 16 times the memory for 10 times the items.
void check_growth(const char* name, std::int64_t size, const SizedJob& job, Device device = {}) {
  INFO(name << " on " << device.name());
  job(size / 10);
  const Expense usual = expense_of(job, size, device);
  const Expense large = expense_of(job, 10 * size, device);
  CHECK(large.heap_bytes <= 17 * usual.heap_bytes);
  CHECK(large.peak_bytes <= 11 * usual.peak_bytes);
  std::cout << name << " on " << device.name() << ", " << size << " and " << 10 * size << ": "
            << usual.seconds << " and " << large.seconds << " s, " << format_bytes(usual.heap_bytes)
            << " and " << format_bytes(large.heap_bytes) << " of heap, "
            << format_bytes(usual.peak_bytes) << " and " << format_bytes(large.peak_bytes)
            << " of tensors" << std::endl;
}

void check_growth_of_calls(Device device, std::int64_t calls) {
  const auto record_a_chain = [&](std::int64_t size) {
    Tensor count = zeros({4}, device);
    record(device, [&] {
      for (std::int64_t i = 0; i < size; ++i) count = count + 1;
    }).replay();
    CHECK(value_of(count) == size);
  };
  const auto record_kept_results = [&](std::int64_t size) {
    const Tensor zero = zeros({4}, device);
    std::vector<Tensor> kept(size);
    Tensor all;
    record(device, [&] {
      for (std::int64_t i = 0; i < size; ++i) {
        kept[i] = zero + i;
        if (i % 100 == 0) call_in_order(device, [] {});
      }
      all = stack(kept);
    }).replay();
    CHECK(value_of(all.select(0, -1)) == size - 1);
  };
  const auto trace_calls = [&](std::int64_t size) {
    const Tensor values = ones({4}, device);
    const Profiler profiler;
    for (std::int64_t i = 0; i < size; ++i) neg(values, {.out = values});
    profiler.save_trace(Folder().path("trace.json"));
    CHECK(std::ranges::max(profiler.ops(), {}, &OpProfile::calls).calls >= std::uint64_t(size));
  };
  check_growth("a recorded chain", calls, record_a_chain, device);
  check_growth("a recording that keeps its results", calls, record_kept_results, device);
  check_growth("profiled calls", calls, trace_calls, device);
}

}  // namespace

TEST_CASE("recordings and profiles grow no faster than their calls", "[.growth]") {
  check_growth_of_calls(Device(), 2000);
  const Rig rig;
  check_growth_of_calls(rig.device, 2000);
  const Tensor weight = ones({64, 128});
  check_growth("recorded products", 2000, [&](std::int64_t size) {
    const Tensor input = ones({1, 128});
    const Tensor total = zeros({1, 64});
    record(Device(), [&] {
      for (std::int64_t i = 0; i < size; ++i) add(total, linear(input, weight), {.out = total});
    }).replay();
    CHECK(value_of(total) == 128 * size);
  });
}

TEST_CASE("recordings and profiles on vulkan grow no faster than their calls", "[.vulkan_growth]") {
  check_growth_of_calls(device("vulkan"), 1000);
}

TEST_CASE("attention grows no faster than its context", "[.growth]") {
  const auto attend = [](std::int64_t queries, std::int64_t keys, const AttentionOptions& options) {
    const Tensor cache = full({2, keys, 64}, 3, DType::f16);
    const Tensor query = rope(ones({4, queries, 64}), arange(queries));
    CHECK(value_of(round(scaled_dot_product_attention(query, cache, cache, options))) == 3);
  };
  check_growth("decoding", 131'072, [&](std::int64_t size) { attend(1, size, {}); });
  check_growth("a piece of a prompt", 16'384, [&](std::int64_t size) {
    attend(64, size, {.is_causal = true, .past = size - 64});
  });
  check_growth("a window", 16'384, [&](std::int64_t size) { attend(size, size, {.window = 128}); });
}

TEST_CASE("sorts, scatters and signals grow no faster than their input", "[.growth]") {
  check_growth("a sort and a scatter", 1'000'000, [](std::int64_t size) {
    const Tensor order = argsort(rand({size}));
    CHECK(value_of(scatter_add(zeros({size}), 0, order, ones({size}))) == 1);
  });
  check_growth("a signal", 1'000'000, [](std::int64_t size) {
    const Tensor sums = conv1d(ones({1, 2, size}), ones({2, 2, 3}));
    const Tensor shorter =
        interpolate(sums, {.size = size / 3, .mode = Interpolation::linear, .antialias = true});
    CHECK(value_of(round(adaptive_avg_pool1d(shorter, 7))) == 6);
  });
}

TEST_CASE("files grow no faster than their tensors, words and parts", "[.growth]") {
  const Tensor row = ones({1, 32});
  const auto numbered = [&](std::int64_t size) {
    Weights weights;
    for (std::int64_t i = 0; i < size; ++i) weights.set("blk." + std::to_string(i), row);
    return weights;
  };
  check_growth("tensors of a GGUF file", 3000, [&](std::int64_t size) {
    const Folder folder;
    save(folder.path("a.gguf"), numbered(size));
    convert(folder.path("a.gguf"), folder.path("b.gguf"), {.quantize = QuantFormat::q8_0});
    CHECK(std::ssize(load(folder.path("b.gguf")).quantized()) == size);
    CHECK(std::ssize(load(folder.path("b.gguf"), {.dequantize = true})) == size);
  });
  check_growth("parts of a GGUF file", 60, [&](std::int64_t size) {
    const Folder folder;
    for (int saves = 0; saves < 2; ++saves) {
      save(folder.path("a.gguf"), numbered(size), {.max_shard_bytes = 1});
    }
    CHECK(std::ssize(load(folder.root())) == size);
  });
  check_growth("words of a GGUF file", 250'000, [&](std::int64_t size) {
    const Folder folder;
    Weights weights = numbered(1);
    weights.typed_metadata()["words"] = MetadataArray{std::vector<std::string>(size, "word")};
    save(folder.path("a.gguf"), weights);
    CHECK((load(folder.path("a.gguf")).typed_metadata() == weights.typed_metadata()));
  });
  check_growth("tensors of a PyTorch file", 3000, [](std::int64_t size) {
    std::vector<std::pair<std::string, std::string>> items(size, {"", pickled_tensor(0, {6}, {1})});
    for (std::int64_t i = 0; i < size; ++i) items[i].first = std::to_string(i);
    const std::string file = pytorch_of(pickled_dict(items), std::string(24, '\0'));
    CHECK(std::ssize(load(std::as_bytes(std::span(file)))) == size);
  });
}

}  // namespace tenon::test
