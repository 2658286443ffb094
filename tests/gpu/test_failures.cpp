// What a failure in a GPU's queued work says.
#include <tenon/plugin/recording.hpp>
#include <tenon/tenon.hpp>

#include "gpu/tested_backend.hpp"
#include "support/catch.hpp"

namespace tenon::test {

TEST_CASE("a bad index fails the next wait for its own stream, once") {
  const Device tested = device(tested_backend);
  const Tensor values = from_values<int>({5, 6, 7}, {3}, tested);
  const Tensor bad = from_values<int>({1, -2}, {2}, tested);
  tested.synchronize();
  const Stream failing(tested);
  const Stream other(tested);
  const Tensor result = index_select(values, 0, bad, {.stream = failing});
  const Event after = failing.record();
  index_select(values, 0, bad.slice(0, 0, 1), {.stream = other});
  CHECK_NOTHROW(other.synchronize());
  CHECK_THROWS_WITH(after.wait(), contains("index -2 is out of range for an axis of 3"));
  CHECK_NOTHROW(failing.synchronize());
  CHECK(result.to_vector<int>()[0] == 6);

  index_select(values, 0, bad, {.stream = Stream(tested)});
  CHECK_THROWS_AS(tested.synchronize(), std::invalid_argument);
}

TEST_CASE("a bad index names the ops that index, and no other") {
  const Device gpu = device(tested_backend);
  const Tensor table = ones({4, 4}, gpu);
  const Tensor good = from_values<int>({1, 2}).to(gpu);
  const Tensor bad = from_values<int>({1, 99}).to(gpu);
  const auto pick = [&](const Tensor& rows) { return index_select(table + 1, 0, rows) * 2; };
  gpu.synchronize();
  const Tensor picked = pick(bad);
  CHECK_THROWS_WITH(gpu.synchronize(), contains("index 99") && contains("(in index_select)"));

  // A later call of the same name, which does not index, must not clear the guilty one.
  if (gpu.extension<IRecorder>() == nullptr) return;
  const Recording guilty = record(gpu, [&] { pick(bad); });
  const Recording innocent = record(gpu, [&] { fill(picked, 0); });
  guilty.replay();
  innocent.replay();
  pick(good);
  CHECK_THROWS_WITH(gpu.synchronize(), contains("index 99") && contains("replay"));
}

}  // namespace tenon::test
