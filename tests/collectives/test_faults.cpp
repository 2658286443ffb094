// For one rank alone: a rank that fails within a call leaves the others waiting for it.
#include <numeric>

#include "collectives/world.hpp"
#include "streams/rig.hpp"
#include "stress/faults.hpp"

namespace tenon::test {
namespace {

bool counts_up(const Tensor& tensor) {
  std::vector<int> expected(24);
  std::iota(expected.begin(), expected.end(), 0);
  return tensor.to_vector<int>() == expected;
}

/// In pieces, and from a view with gaps.
bool exchange_tensors(const Setting& setting) {
  const Communicator world(MPI_COMM_WORLD, setting.device, {.max_message_bytes = 64});
  const Tensor values = arange(24, DType::f32, setting.device).view({3, 8});
  world.all_reduce(values.transpose());
  world.broadcast(values, 0);
  world.barrier();
  return counts_up(world.reduce_scatter(world.all_gather(values.to(DType::bf16))));
}

bool record_a_collective(const Setting& setting) {
  const Communicator world(MPI_COMM_WORLD, setting.device);
  const Tensor values = arange(24, DType::f32, setting.device).view({3, 8});
  record(setting.device, [&] { world.all_reduce(values, ReduceOp::max); }).replay();
  return counts_up(values);
}

}  // namespace

TEST_CASE("the heap or the backend may fail at any step of a collective", "[.][faults]") {
  const Rig rig;
  for (const StressJob& job : {StressJob{"exchange tensors", exchange_tensors},
                               StressJob{"record a collective", record_a_collective}}) {
    CHECK(sweep_heap(job, {}) > 40);
    CHECK(sweep_backend(job, {rig.device, rig.peer, ""}, rig.backend) > 12);
  }
}

}  // namespace tenon::test
