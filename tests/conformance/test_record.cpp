// A replay does what the same calls do when they run at once, which the other cases check.
#include <vector>

#include "conformance/device_under_test.hpp"
#include "conformance/op_check.hpp"
#include "support/catch.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test::op {
namespace {

using Floats = std::vector<float>;

/// The state of a small decoder, whose step uses every kind of command.
struct Decoder {
  explicit Decoder(Device target) : device(target) {}

  Tensor drawn(const Shape& shape) {
    return randn(shape, DType::f32, device, {.generator = &generator});
  }

  void step() {
    const Tensor x = rope(rms_norm(index_select(table, 0, token), {32}), position);
    index_copy(cache, 0, position, x.to(DType::f16));
    const Tensor attended =
        scaled_dot_product_attention(x, cache, cache, {.mask = arange(8, {}, device) <= position});
    const Tensor gated =
        fuse([](auto a, auto b) { return silu(a) * b; }, linear(attended, weight), drawn({1, 32}));
    logits = cumsum(softmax(linear(cat({gated, x}), table)), 1);
    copy(topk(logits.select(0, 0) * from_values({1.F, -1.F}, {2, 1}, device).select(0, 1), 1)
             .indices,
         token);
    copy(history.slice(0, 0, 7), history.slice(0, 1, 8));
    copy(argmax(gated, 1) % 8, history.slice(0, 0, 1));
    fill(history.slice(0, 7, 8), 3);
    position += 1;
  }

  Device device;
  Generator generator{11};
  Tensor table = drawn({10, 32});
  QuantizedTensor weight = quantize(drawn({32, 32}).to(Device()), QuantFormat::q8_0).to(device);
  Tensor cache = zeros({8, 32}, DType::f16, device);
  Tensor token = full({1}, 4, DType::i64, device);
  Tensor position = zeros({1}, DType::i64, device);
  Tensor history = zeros({8}, DType::u4, device);
  Tensor logits;
};

}  // namespace

TEST_CASE("a recording runs nothing, and each replay runs all of it", "[ops][record]") {
  const Device device = device_under_test();
  const Tensor x = from_values<float>({1, 2}, {2}, device);
  Tensor total;
  const Recording step = record(device, [&] {
    total = zeros({2}, device);
    const Tensor offset = from_values<float>({10, 20}, {2}, device);
    offset += x;
    total += offset;
    x *= 2;
  });
  CHECK(x.to_vector<float>() == Floats{1, 2});
  step.replay();
  CHECK(total.to_vector<float>() == Floats{11, 22});
  step.replay();
  step.replay();
  CHECK(total.to_vector<float>() == Floats{14, 28});
  fill(x, -1);
  step.replay();
  CHECK(total.to_vector<float>() == Floats{9, 19});
}

TEST_CASE("replays give the bits of the same calls, random fills included",
          "[ops][record][threads]") {
  Decoder eager(device_under_test());
  Decoder replayed(device_under_test());
  const Recording step = record(replayed.device, [&] { replayed.step(); });
  for (int round = 0; round < 4; ++round) {
    eager.step();
    step.replay();
    REQUIRE(replayed.logits.to_vector<float>() == eager.logits.to_vector<float>());
    REQUIRE(replayed.history.to_vector<int>() == eager.history.to_vector<int>());
  }
  CHECK(replayed.position.item<int>() == 4);
}

TEST_CASE("a replay is ordered with other streams, and outlives its recording",
          "[ops][record][ordering][threads]") {
  const Device device = device_under_test();
  const std::int64_t size = is_quick() ? 100 : 300'000;
  const Tensor x = zeros({size}, device);
  Tensor total;
  Recording step = record(device, [&] { total = sum((x + ones({size}, device)) * 2); });
  const Stream first(device);
  const Stream second(device);
  for (int round = 0; round < 3; ++round) {
    fill(x, round, first);
    step.replay(second);
    fill(x, 100, first);
    if (round == 2) step = Recording();
    CHECK(total.item<std::int64_t>() == 2 * (round + 1) * size);
  }
}

TEST_CASE("a replay can be recorded", "[ops][record]") {
  const Device device = device_under_test();
  const Tensor x = ones({3}, device);
  const Recording outer = [&] {
    const Recording inner = record(device, [&] { copy((x + 1) * 2, x); });
    return record(device, [&] {
      inner.replay();
      x -= 3;
      inner.replay();
    });
  }();
  outer.replay();
  outer.replay();
  CHECK(x.to_vector<float>() == Floats{16, 16, 16});
}

TEST_CASE("a replay reports a bad index, and can then run again", "[ops][record]") {
  const Device device = device_under_test();
  const Tensor table = arange(5, DType::f32, device);
  const Tensor index = full({1}, 5, DType::i32, device);
  Tensor value;
  const Recording step = record(device, [&] { value = index_select(table, 0, index) + 1; });
  CHECK_THROWS_AS((step.replay(), device.synchronize()), std::invalid_argument);
  fill(index, 3);
  step.replay();
  CHECK(value.item<int>() == 4);
}

}  // namespace tenon::test::op
