#include <csignal>
#include <iostream>

#include "collectives/world.hpp"

namespace tenon::test {
namespace {

void check_still_works(const Communicator& world) {
  const Tensor tensor = ones({1}, world.device());
  world.all_reduce(tensor);
  CHECK(tensor.item<int>() == world.size());
}

}  // namespace

TEST_CASE("ranks that disagree all get an error that names both calls") {
  const Communicator world = make_world();
  const bool is_odd = world.rank() == 1;
  const Tensor usual = zeros({2, 3}, world.device());
  CHECK_THROWS_WITH(world.all_reduce(is_odd ? usual.transpose() : usual),
                    contains("rank 1 calls all_reduce of f32[3, 2] by sum") &&
                        contains("all_reduce of f32[2, 3] by sum"));
  CHECK_THROWS_WITH(world.all_gather(is_odd ? usual.bitcast(DType::i32) : usual),
                    contains("all_gather of i32[2, 3]") && contains("all_gather of f32[2, 3]"));
  CHECK_THROWS_WITH(world.all_reduce(usual, is_odd ? ReduceOp::min : ReduceOp::max),
                    contains("by min") && contains("by max"));
  CHECK_THROWS_WITH(is_odd ? world.barrier() : world.broadcast(usual, 0),
                    contains("rank 1 calls barrier") && contains("from rank 0"));
  CHECK_THROWS_WITH(make_world({.check = is_odd}), contains("have different options"));
  check_still_works(world);
}

TEST_CASE("a receiver that expects another shape gets an error, and the sender goes on") {
  const Communicator world = make_world();
  if (world.rank() == 0) world.send(zeros({100'000}, world.device()), 1);
  if (world.rank() == 1) {
    CHECK_THROWS_WITH(world.receive(zeros({4}, world.device()), 0),
                      contains("receive of f32[4], and rank 0 calls send of f32[100000]"));
  }
  world.device().synchronize();
  check_still_works(world);
}

TEST_CASE("one rank's bad argument is an error on all of them") {
  const Communicator world = make_world();
  const Tensor tensor = zeros({7}, world.device());
  CHECK_THROWS_WITH(world.all_reduce(world.rank() == 0 ? tensor.read_only() : tensor),
                    contains(world.rank() == 0 ? "is read-only" : "arguments that it refuses"));
  CHECK_THROWS_WITH(world.reduce_scatter(tensor), contains("cannot share axis 0 of f32[7]"));
  CHECK_THROWS_WITH(world.all_gather(tensor, {.out = tensor}), contains("cannot write the result"));
  CHECK_THROWS_WITH(world.all_reduce(tensor.to(DType::c64), ReduceOp::max), contains("no order"));
  CHECK_THROWS_WITH(world.broadcast(tensor, 9), contains("no rank 9"));
  CHECK_THROWS_WITH(world.send(tensor, world.rank()), contains("is this one"));
  const Device other = world.device() == Device() ? device("opaque") : Device();
  CHECK_THROWS_WITH(world.all_reduce(zeros({7}, other)), contains("the communicator is on"));
  CHECK_THROWS_WITH(Communicator(MPI_COMM_NULL, Device()), contains("is null"));
  check_still_works(world);
}

TEST_CASE("when the network fails, the waits for a call throw, and so do later calls",
          "[.][network]") {
  const auto failure = contains("a queued call of NCCL failed on cuda:");
  std::optional<Communicator> world = make_world({});
  const Device gpu = world->device();
  const Tensor first = ones({1}).to(gpu);
  const Tensor second = ones({1}).to(gpu);
  world->all_reduce(first);
  world->all_reduce(second, ReduceOp::sum, Stream(gpu));
  SECTION("a wait is under way") {
    CHECK_THROWS_WITH(first.item<float>(), failure);
    CHECK_THROWS_WITH(world->all_reduce(first), failure);
  }
  SECTION("the communicator is dropped first") {
    world.reset();
    CHECK_THROWS_WITH(first.item<float>(), failure);
  }
  CHECK_THROWS_WITH(second.item<float>(), failure);
  CHECK(ones({1}).to(gpu).item<float>() == 1);
}

// CTest looks for mpirun's message.
TEST_CASE("a rank that dies ends the job", "[.][dying]") {
  const Communicator world = make_world();
  if (world.rank() == 1) static_cast<void>(std::raise(SIGKILL));
  check_still_works(world);
}

// CTest looks for the message.
TEST_CASE("an exception takes a rank to MPI_Abort while the others are elsewhere", "[.][quits]") {
  try {
    const Communicator world = make_world({});
    if (world.rank() == 1) {
      world.all_reduce(empty({1}, world.device()));
      throw std::runtime_error("rank 1 gives up");
    }
    MPI_Barrier(MPI_COMM_WORLD);
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

}  // namespace tenon::test
