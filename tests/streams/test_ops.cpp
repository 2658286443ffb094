// Ops on a device that queues its work. It runs sums and products of one axis by itself, through
// scratch memory, and declines every other op.
#include "streams/rig.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

Tensor four_floats(const Rig& rig, int value) { return full({4}, value, DType::f32, rig.device); }

}  // namespace

TEST_CASE("an op waits for its inputs' writers, and the host does not", "[ordering][ops]") {
  const Rig rig;
  const Tensor a = four_floats(rig, 1);
  const Tensor b = four_floats(rig, 1);
  const Stream first = rig.held_stream();
  const Stream second = rig.held_stream();
  fill(a, 2, first);
  fill(b, 5, second);
  const Tensor product = mul(a, b, {.stream = Stream(rig.device)});
  const Tensor total = product + a;
  CHECK(rig.is_held(first));
  CHECK(rig.is_held(second));
  CHECK(value_of(total) == 12);
  CHECK(rig.device.fallback_count() == 0);
}

TEST_CASE("a write waits for an op that reads or writes", "[ordering][ops]") {
  const Rig rig;
  const Tensor input = four_floats(rig, 3);
  const Tensor out = four_floats(rig, 0);
  const Tensor doubled = add(input, input, {.stream = rig.held_stream()});
  add(doubled, 1, {.out = out, .stream = rig.held_stream()});
  fill(input, 100);
  out *= 2;
  CHECK(value_of(input) == 100);
  CHECK(value_of(out) == 14);
}

TEST_CASE("a queued op keeps its inputs, temporaries and scratch memory", "[lifetimes][ops]") {
  const Rig rig;
  const Tensor shifted = from_values<float>({1, 2, 3, 4, 5}, {5}, rig.device);
  const Stream held = rig.held_stream();
  mul(shifted.slice(0, 0, 4), four_floats(rig, 10),
      {.out = shifted.slice(0, 1, 5), .stream = held});
  std::vector<Tensor> others;
  for (const std::int64_t size : {4, 4, 4, 12, 12}) {
    CHECK(value_of(others.emplace_back(full({size}, -1, DType::f32, rig.device))) == -1);
  }
  CHECK(shifted.to_vector<int>() == Ints{1, 10, 20, 30, 40});
  for (const Tensor& other : others) CHECK(value_of(other) == -1);
}

TEST_CASE("an op on the cpu waits for a device's copy", "[ordering][ops]") {
  const Rig rig;
  const Tensor host = rig.pinned(1);
  copy_async(rig.filled(7), host, rig.held_stream());
  CHECK(sum(host).item<int>() == 28);

  const Tensor uploaded = rig.filled(0);
  copy_async(host, uploaded, rig.held_stream());
  host += 1;
  CHECK(value_of(uploaded) == 7);
}

TEST_CASE("a declined op is counted under its family, and refused in strict mode",
          "[fallbacks][ops]") {
  struct Declined {
    Fallback family;
    void (*run)(const Tensor& in, const Tensor& out);
    Ints result;  ///< In `out`, which starts as ones, when `in` holds threes.
  };
  using T = const Tensor&;
  const Declined ops[] = {
      {Fallback::elementwise, [](T in, T out) { neg(in, {.out = out}); }, {-3, -3, -3, -3}},
      {Fallback::reduce, [](T in, T out) { cumsum(in, 0, {.out = out}); }, {3, 6, 9, 12}},
      {Fallback::normalize,
       [](T in, T out) { layer_norm(in, {4}, {.bias = in, .out = out}); },
       {3, 3, 3, 3}},
      {Fallback::generate, [](T /*in*/, T out) { fill_uniform(out, 5, 6); }, {5, 5, 5, 5}},
      {Fallback::index,
       [](T in, T out) {
         index_copy(out, 0, from_values({2}, {1}, in.device()), in.slice(0, 0, 1));
       },
       {1, 1, 3, 1}},
      {Fallback::matmul,
       [](T in, T out) { matmul(in, in, {.out = out.select(0, 1)}); },
       {1, 36, 1, 1}}};
  for (const Declined& op : ops) {
    INFO(name_of(op.family));
    const Rig rig;
    const Tensor in = four_floats(rig, 0);
    const Tensor out = four_floats(rig, 1);
    rig.device.set_strict(true);
    CHECK_ERROR("strict mode refuses", op.run(in, out));
    CHECK(value_of(out) == 1);

    rig.device.set_strict(false);
    fill(in, 3, rig.held_stream());
    op.run(in, out);
    CHECK(out.to_vector<int>() == op.result);
    CHECK(rig.device.fallback_count(op.family) == 1);
    CHECK(rig.device.fallback_count() == 1);
  }
}

TEST_CASE("an op that fails leaves the device usable", "[failures][ops]") {
  const Rig rig;
  const Tensor x = four_floats(rig, 2);
  rig.backend.inject({.call = Call::copy});
  CHECK_ERROR("runtime_error: add on " + rig.device.name(), x + x);
  rig.backend.inject({.call = Call::copy, .in_queue = true});
  CHECK_ERROR("runtime_error", value_of(x + x));
  CHECK(value_of(x + x) == 4);
}

}  // namespace tenon::test
