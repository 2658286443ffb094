#include <algorithm>
#include <thread>

#include "streams/rig.hpp"

namespace tenon::test {
namespace {

OpProfile row_of(const Profiler& profiler, const std::string& op, Device device = {}) {
  for (const OpProfile& row : profiler.ops()) {
    if (row.op == op && row.device == device.name()) return row;
  }
  return {};
}

}  // namespace

TEST_CASE("a profiler counts the calls, bytes and arithmetic of every thread", "[profiler]") {
  const Tensor x = ones({3, 5});
  const Tensor weight = ones({7, 5}, DType::bf16);
  const Tensor table = ones({1000, 5});
  const Tensor ids = from_values<int>({1, 2});
  const Tensor heads = ones({2, 4, 8});
  Profiler profiler;
  std::thread([&] { static_cast<void>(linear(x, weight)); }).join();
  static_cast<void>(linear(x, weight));
  static_cast<void>(x + x.select(0, 0).broadcast_to({3, 5}));
  index_add(table, 0, ids, index_select(table, 0, ids), {.out = table});
  static_cast<void>(scaled_dot_product_attention(heads, heads, heads, {.is_causal = true}));
  profiler.stop();
  static_cast<void>(linear(x, weight));

  const OpProfile product = row_of(profiler, "linear");
  CHECK(product.calls == 2);
  CHECK(product.flops == 2 * (2 * 3 * 5 * 7));
  CHECK(product.bytes == 2 * (15 * 4 + 35 * 2 + 21 * 4));
  CHECK(product.peak_bytes >= table.storage_bytes());
  CHECK(row_of(profiler, "add").bytes == (15 + 5 + 15) * 4);
  CHECK(row_of(profiler, "index_select").bytes == 2 * 10 * 4);
  CHECK(row_of(profiler, "index_add").bytes == 3 * 10 * 4);
  // Each head has 1 + 2 + 3 + 4 visible pairs, and a pair takes two dot products of 8.
  CHECK(row_of(profiler, "scaled_dot_product_attention").flops == 2 * 10 * 2 * 2 * 8);
  CHECK(std::ranges::is_sorted(profiler.ops(), std::greater(), &OpProfile::seconds));
  CHECK_THAT(profiler.table(), contains("GFLOP/s"));
}

TEST_CASE("profilers nest, and show the ops of a recording that they saw made", "[profiler]") {
  const Tensor x = ones({4});
  const auto work = [&] { copy(x * x + 1, x); };
  const Recording earlier = record({}, work);
  const Profiler outer;
  const Recording later = record({}, work);
  CHECK(outer.ops().empty());
  earlier.replay();
  {
    const Profiler inner;
    later.replay();
    CHECK(row_of(inner, "replay").calls == 0);
    CHECK(row_of(inner, "mul").calls == 1);
  }
  CHECK(row_of(outer, "replay").calls == 1);
  CHECK(row_of(outer, "mul").calls == 1);
  later.replay();
  CHECK(x.to_vector<float>() == std::vector<float>(4, 26));
}

TEST_CASE("profiling neither waits for a stream nor takes its failure", "[profiler]") {
  const Rig rig;
  const Tensor tensor = rig.filled(1);
  const Stream stream = rig.held_stream();
  const Profiler profiler;
  rig.backend.inject({.call = Call::fill, .in_queue = true});
  for (int i = 0; i < 300; ++i) fill(tensor, i, stream);
  CHECK(rig.is_held(stream));
  CHECK(row_of(profiler, "fill", rig.device).calls == 300);
  CHECK_ERROR("an injected failure", stream.synchronize());
}

TEST_CASE("a profiler gives each fallback to its op", "[profiler]") {
  for (const Features& features : {Features{}, bytes_only}) {
    const Rig rig(features);
    const Tensor tensor = rig.filled(1);
    const Profiler profiler;
    CHECK(value_of(cumsum(tensor, 0).slice(0, 3, 4)) == 4);
    CHECK(row_of(profiler, "cumsum", rig.device).fallbacks == 1);
    CHECK(row_of(profiler, "cumsum", rig.device).calls == 0);
    CHECK(row_of(profiler, "cumsum").calls == 1);
    CHECK(row_of(profiler, "download", rig.device).calls >= 1);
  }
}

}  // namespace tenon::test
