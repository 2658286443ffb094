// The cpu's own replay. tests/conformance has what every device must do.
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <functional>
#include <future>
#include <vector>

#include "support/catch.hpp"
#include "support/heap.hpp"
#include "support/random.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/plugin/families.hpp"
#include "tenon/plugin/recording.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// Every kind of job, with strided and batched operands. A large `size` needs threads and scratch.
struct EveryJob {
  explicit EveryJob(std::int64_t rows) : size(rows) {}

  Tensor drawn(const Shape& shape) {
    return randn(shape, DType::f32, {}, {.generator = &generator});
  }

  std::vector<Tensor> run() const {
    const Tensor turned = x.transpose();
    const Tensor half = x.to(DType::bf16);
    const Tensor scattered = full(x.shape(), 7, DType::f32);
    index_copy(scattered, 1, ids, x);
    fill(scattered.select(2, 1), 3);
    return {turned.contiguous(),
            scattered,
            x * bias + 1,
            turned + turned.contiguous().to(DType::f16),
            sum(x, {0, 2}),
            mean(x * 0 + 3e38, 1),
            argmax(x, 1),
            cumsum(x, 2),
            topk(x, 2).values,
            softmax(x.view({-1})),
            layer_norm(half, {96}, {.weight = bias.to(DType::bf16), .bias = bias}),
            arange(size),
            index_select(x, 2, ids % 96),
            matmul(half, turned),
            linear(x, x.select(0, 1)),
            linear(x, weight, bias.slice(0, 0, 40)),
            linear(x, weight, {.exact = true}),
            index_select(weight, 0, ids % 40),
            quantize(x.select(1, 0), QuantFormat::q4_0).bytes(),
            scaled_dot_product_attention(x, half.slice(0, 0, 1), half.slice(0, 1, 2),
                                         {.mask = ids > 1, .is_causal = true, .past = past}),
            rope(x, ids, {.frequencies = bias.slice(0, 0, 48)})};
  }

  std::int64_t size;
  Generator generator{5};
  Tensor x = drawn({2, size, 96});
  Tensor bias = drawn({96});
  Tensor ids = arange(size).flip({0});
  Tensor past = full({}, 1, DType::i32);
  QuantizedTensor weight = quantize(drawn({40, 96}), QuantFormat::q8_0);
};

/// The position of the first pair that differs, or -1.
int first_difference(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  for (int i = 0; i < std::ssize(a); ++i) {
    if (a[i].to_vector<double>() != b[i].to_vector<double>()) return i;
  }
  return -1;
}

}  // namespace

TEST_CASE("a replay of any job gives the bits of a call, on its present inputs", "[record]") {
  for (const std::int64_t size : {3, 300}) {
    CAPTURE(size);
    EveryJob jobs(size);
    std::vector<Tensor> replayed;
    const Recording step = record({}, [&] { replayed = jobs.run(); });
    for (int round = 0; round < 2; ++round) {
      copy(jobs.drawn(jobs.x.shape()), jobs.x);
      jobs.past += size / 2;
      std::fesetround(FE_UPWARD);
      step.replay();
      const int mode = std::fegetround();
      std::fesetround(FE_TONEAREST);
      CHECK(mode == FE_UPWARD);
      CHECK(first_difference(replayed, jobs.run()) == -1);
    }
  }
}

TEST_CASE("neighbouring products give the bits of calls, whichever memory they share", "[record]") {
  constexpr std::int64_t depth = 512;
  Random random(9);
  Generator generator(9);
  const auto drawn = [&](const Shape& shape) {
    return randn(shape, DType::f32, {}, {.generator = &generator}) / 16;
  };
  const Tensor dense = drawn({700, depth});
  const Tensor halves = dense.to(DType::bf16);
  const QuantizedTensor blocks = quantize(dense, QuantFormat::q4_k);
  const QuantizedTensor short_blocks = quantize(dense, QuantFormat::q5_0);
  for (int trial = 0; trial < 40; ++trial) {
    CAPTURE(trial);
    const auto rows = random.pick<std::int64_t>({1, 1, 2, 4});
    const std::uint64_t seed = random.bits();
    // Inputs, biases and outputs are drawn from a few places, so some products depend on others.
    const auto run = [&](const Tensor& places) {
      Random choices(seed);
      for (int product = 0; product < 8; ++product) {
        const std::int64_t columns = choices.between(100, 700);
        const std::int64_t written = choices.between(0, 5);
        const auto read = [&] { return places.select(0, (written + choices.between(1, 5)) % 6); };
        const Tensor input = read().slice(1, 0, depth);
        const Tensor bias = product % 3 == 0 ? read().select(0, 0).slice(0, 0, columns) : Tensor();
        const Tensor out = places.select(0, written).slice(1, 0, columns);
        const std::int64_t kind = choices.between(0, 2);
        kind == 0
            ? linear(input, (product % 2 == 0 ? blocks : short_blocks).slice(0, 0, columns), bias,
                     {.out = out})
            : linear(input, (kind == 1 ? dense : halves).slice(0, 0, columns), bias, {.out = out});
      }
    };
    const Tensor called = drawn({6, rows, 700});
    const Tensor replayed = called.clone();
    run(called);
    const Tensor start = replayed.clone();
    const Recording step = record({}, [&] { run(replayed); });
    // The threads' shares move from one replay to the next.
    for (int round = 0; round < (trial < 3 ? 40 : 1); ++round) {
      copy(start, replayed);
      step.replay();
      REQUIRE(first_difference({replayed}, {called}) == -1);
    }
  }
}

TEST_CASE("a recorded job does not run, and keeps none of its caller's arrays", "[record]") {
  const float input[] = {1, 2, 3, 4, 5, 6};
  float output[6] = {};
  std::vector<std::int64_t> axes{3, 2, /* input */ 1, 3, /* output */ 2, 1};
  Elements read{DType::f32, const_cast<float*>(input), 0, &axes[2]};
  Instruction program[] = {{Opcode::load, DType::f32, {}, DType::f32, 0},
                           {Opcode::add, DType::f32, {0, 0}, DType::f32, 0}};
  plugin::Reply reply;
  IRecording* recording = nullptr;
  REQUIRE(Device().extension<IRecorder>()->begin(&recording, reply.message()) == Status::ok);
  const MapJob job{.context = {recording->stream()},
                   .shape = {2, axes.data()},
                   .output = {DType::f32, output, 0, &axes[4]},
                   .input_count = 1,
                   .instruction_count = 2,
                   .inputs = &read,
                   .instructions = program};
  CHECK(Device().extension<IElementwise>()->map(&job, reply.message()) == Status::ok);
  CHECK(recording->finish(reply.message()) == Status::ok);
  CHECK(output[0] == 0);
  std::fill(axes.begin(), axes.end(), 0);
  read.offset = 1;
  program[0].immediate = 1;
  CHECK(recording->replay(nullptr, reply.message()) == Status::ok);
  recording->release();
  CHECK(std::vector(output, output + 6) == std::vector<float>{2, 8, 4, 10, 6, 12});
}

TEST_CASE("only the first replay allocates scratch memory", "[record]") {
  // One row, so one thread and one block.
  const Tensor x = zeros({1 << 16});
  Tensor y;
  const Recording step = record({}, [&] { y = softmax(softmax(x.slice(0, 0, 1 << 15)) * 0); });
  step.replay();
  const std::int64_t before = heap::allocations();
  step.replay();
  CHECK(heap::allocations() == before);
  CHECK(y.select(0, 9).item<double>() == 0x1p-15);
}

TEST_CASE("a replay's scratch memory counts towards a limit", "[record]") {
  constexpr std::int64_t length = 1 << 20;
  const Tensor x = zeros({length});
  const Tensor y = empty({length});
  const Recording step = record({}, [&] { softmax(x, -1, {.out = y}); });
  Device().set_memory_resource(
      std::make_shared<LimitResource>(Device().backend_resource(), length));
  CHECK_THROWS_AS(step.replay(), OutOfMemory);
  Device().set_memory_resource(nullptr);
  step.replay();
  CHECK(y.select(0, 9).item<double>() == 0x1p-20);
}

TEST_CASE("a replay stops at a bad index, and names it", "[record]") {
  const Tensor table = ones({5, 1 << 16});
  const Tensor ids = from_values<std::int64_t>({0, 1, 2, 9});
  const Tensor total = zeros({});
  const Recording step = record({}, [&] { total += sum(index_select(table, 0, ids)); });
  CHECK_THROWS_WITH(step.replay(), "replay on cpu:0: index 9 is out of range for an axis of 5");
  fill(ids, 4);
  step.replay();
  CHECK(total.item<int>() == 4 << 16);
}

TEST_CASE("threads may share a recording, and a forked child may replay it", "[record]") {
  const Tensor x = zeros({64, 1 << 13});
  Tensor shares;
  const Recording step = record({}, [&] {
    x += 1;
    shares = softmax(x);
  });
  const auto replay = [&] {
    for (int i = 0; i < 5; ++i) step.replay();
  };
  auto other = std::async(std::launch::async, replay);
  replay();
  other.get();
  const pid_t child = fork();
  if (child == 0) {
    replay();
    _exit(min(x).item<int>() == 15 && min(shares).item<double>() == 0x1p-13 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

}  // namespace tenon::test
