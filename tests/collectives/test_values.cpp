// Each rank's values follow from its number, so every rank can compute the right result alone.
#include <cmath>
#include <complex>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "collectives/world.hpp"

namespace tenon::test {
namespace {

using Numbers = std::vector<double>;

constexpr std::int64_t columns = 5;

/// 0, 1 or 2, so that three of them sum exactly in every dtype below.
double value_at(int rank, std::int64_t i) {
  return static_cast<double>((i * i + rank * (i + 1)) % 7 % 3);
}

Numbers values_of(int rank, std::int64_t rows) {
  Numbers values(rows * columns);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = value_at(rank, i);
  return values;
}

Numbers reduced(int ranks, std::int64_t rows, ReduceOp op) {
  Numbers result = values_of(0, rows);
  for (int rank = 1; rank < ranks; ++rank) {
    for (std::int64_t i = 0; i < std::ssize(result); ++i) {
      const double other = value_at(rank, i);
      result[i] = op == ReduceOp::sum   ? result[i] + other
                  : op == ReduceOp::min ? std::min(result[i], other)
                                        : std::max(result[i], other);
    }
  }
  return result;
}

/// On odd ranks it is a transposed view with gaps, and on even ones it starts at an odd offset.
Tensor room(const Communicator& world, std::int64_t rows, DType dtype) {
  if (world.rank() % 2 == 0) {
    return zeros({rows + 1, columns}, dtype, world.device()).slice(0, 1, rows + 1);
  }
  return zeros({columns, 2 * rows}, dtype, world.device()).slice(1, 0, 2 * rows, 2).transpose();
}

Tensor own_tensor(const Communicator& world, std::int64_t rows, DType dtype) {
  Tensor tensor = room(world, rows, dtype);
  copy(from_values(values_of(world.rank(), rows), {rows, columns}), tensor);
  return tensor;
}

Numbers read(const Tensor& tensor) {
  Numbers values;
  for (const auto value : tensor.to(Device()).to_vector<std::complex<double>>()) {
    values.push_back(value.real());
  }
  return values;
}

/// In one message, and in pieces with a shorter last one.
void for_each_case(auto body) {
  for (const std::int64_t max_bytes : {1 << 20, 56}) {
    const Communicator world = make_world({.check = true, .max_message_bytes = max_bytes});
    for (const DType dtype :
         {DType::f32, DType::bf16, DType::f16, DType::f64, DType::f8_e4m3, DType::i4, DType::u8,
          DType::i16, DType::u32, DType::i64, DType::c64}) {
      CAPTURE(world.rank(), max_bytes, name_of(dtype));
      body(world, dtype);
    }
  }
}

}  // namespace

TEST_CASE("the ranks take the expected route", "[values][route]") {
  const char* const route = std::getenv("ROUTE");
  CHECK(make_world().route() == std::string(route != nullptr ? route : "mpi"));
  CHECK(make_world({.use_nccl = false}).route() == "mpi");
}

TEST_CASE("all_reduce and reduce_scatter take any dtype and layout", "[values]") {
  for_each_case([](const Communicator& world, DType dtype) {
    for (const ReduceOp op : {ReduceOp::sum, ReduceOp::min, ReduceOp::max}) {
      if (is_complex(dtype) && op != ReduceOp::sum) continue;
      const std::int64_t rows = std::int64_t{3} * world.size();
      const Numbers expected = reduced(world.size(), rows, op);
      const Tensor tensor = own_tensor(world, rows, dtype);
      const auto own = expected.begin() + 3 * columns * world.rank();
      CHECK(read(world.reduce_scatter(tensor, op)) == Numbers(own, own + 3 * columns));
      CHECK(read(tensor) == values_of(world.rank(), rows));
      world.all_reduce(tensor, op);
      CHECK(read(tensor) == expected);
    }
  });
}

TEST_CASE("all_gather, broadcast, send and receive take any dtype and layout", "[values]") {
  for_each_case([](const Communicator& world, DType dtype) {
    const Tensor tensor = own_tensor(world, 3, dtype);
    Numbers joined;
    for (int rank = 0; rank < world.size(); ++rank) {
      for (const double value : values_of(rank, 3)) joined.push_back(value);
    }
    CHECK(read(world.all_gather(tensor)) == joined);
    const Tensor out = room(world, std::int64_t{3} * world.size(), dtype);
    const Tensor inside = out.slice(0, 0, 3);
    copy(tensor, inside);
    world.all_gather(inside, {.out = out});
    CHECK(read(out) == joined);

    const int last = world.size() - 1;
    if (last > 0 && world.rank() == 0) world.send(tensor.read_only(), 1);
    if (world.rank() == 1) world.receive(tensor, 0);
    CHECK(read(tensor) == values_of(world.rank() == 1 ? 0 : world.rank(), 3));
    world.barrier();
    const Tensor shared = own_tensor(world, 3, dtype);
    world.broadcast(world.rank() == last ? shared.read_only() : shared, last);
    CHECK(read(shared) == values_of(last, 3));
  });
}

TEST_CASE("scalars and empty tensors are ordinary", "[values]") {
  const Communicator world = make_world();
  std::vector<int> ranks(world.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  CHECK(world.all_gather(full({}, world.rank(), DType::i32, world.device())).to_vector<int>() ==
        ranks);
  const Tensor none = empty({0, 3}, world.device());
  world.all_reduce(none);
  CHECK(world.all_gather(none).shape() == Shape{0, 3});
}

TEST_CASE("min and max keep NaN, and order negative values") {
  const Communicator world = make_world();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Numbers own = world.rank() == 0 ? Numbers{nan, 1, -3, -infinity} : Numbers{1, -nan, -2, 5};
  for (const DType dtype : {DType::bf16, DType::f32, DType::f64}) {
    for (const ReduceOp op : {ReduceOp::min, ReduceOp::max}) {
      const Tensor tensor = from_values(own).to(world.device(), dtype).clone();
      world.all_reduce(tensor, op);
      const Numbers got = read(tensor);
      CHECK((std::isnan(got[0]) && std::isnan(got[1])));
      CHECK(Numbers{got[2], got[3]} ==
            (op == ReduceOp::min ? Numbers{-3, -infinity} : Numbers{-2, 5}));
    }
  }
}

TEST_CASE("min and max order unsigned integers that have the top bit") {
  const Communicator world = make_world();
  for (const auto& [dtype, as_signed] :
       {std::pair(DType::u32, DType::i32), std::pair(DType::u64, DType::i64)}) {
    for (const ReduceOp op : {ReduceOp::min, ReduceOp::max}) {
      for (const std::int64_t count : {1, 100}) {  // MPI has other code for long vectors.
        CAPTURE(name_of(dtype), op, count);
        const Tensor bits = full({count}, world.rank() == 0 ? -1 : 1, as_signed, world.device());
        world.all_reduce(bits.bitcast(dtype), op);
        CHECK(read(bits) == Numbers(count, op == ReduceOp::max ? -1 : 1));
      }
    }
  }
}

TEST_CASE("narrow integers wrap, and on MPI narrow floats are summed in f32") {
  const Communicator world = make_world();
  const Tensor bytes = full({100}, 200, DType::u8, world.device());
  world.all_reduce(bytes);
  CHECK(read(bytes) == Numbers(100, 200 * world.size() % 256));
  if (world.route() != "mpi" || world.size() != 3) return;
  // In bf16, 256 + 1 is 256. Each position has the large value on another rank.
  const Tensor halves =
      where(arange(3) == world.rank(), 256.0, ones({3})).to(world.device(), DType::bf16);
  world.all_reduce(halves);
  CHECK(read(halves) == Numbers(3, 258));
}

TEST_CASE("every rank gets the same bits of a rounded sum") {
  const Communicator world = make_world();
  manual_seed(world.rank());
  for (const std::int64_t count : {3, 100'003}) {
    const Tensor tensor = randn({count}).to(world.device());
    world.all_reduce(tensor);
    const std::vector<int> own = tensor.bitcast(DType::i32).to_vector<int>();
    const Tensor all = world.all_gather(tensor.unsqueeze(0)).bitcast(DType::i32);
    for (int rank = 0; rank < world.size(); ++rank)
      CHECK((all.select(0, rank).to_vector<int>() == own));
  }
}

TEST_CASE("a recording repeats its collectives, and keeps the communicator", "[values]") {
  const Tensor x = ones({4}, make_world().device());
  int ranks = 0;
  const Recording step = record(x.device(), [&, world = make_world()] {
    ranks = world.size();
    const Tensor y = x + 1;
    world.all_reduce(y);
    copy(y, x);
  });
  step.replay();
  step.replay();
  CHECK(read(x) == Numbers(4, (2 * ranks + 1) * ranks));
}

TEST_CASE("on NCCL a call is queued on its stream, and waits for no other rank", "[.][queued]") {
  const Communicator world = make_world({});
  const Stream stream(world.device());
  const Tensor tensor = full({9}, world.rank() + 1.0, DType::bf16, world.device());
  // The barrier ends only if rank 0's call has returned before rank 1 makes its own.
  if (world.rank() == 0) world.all_reduce(tensor, ReduceOp::sum, stream);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world.rank() != 0) world.all_reduce(tensor, ReduceOp::sum, stream);
  CHECK(read(tensor) == Numbers(9, 3));
}

TEST_CASE("counts pass 2^31", "[.][huge]") {
  const Communicator world = make_world();
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 5;
  const Tensor tensor = full({count}, world.rank() + 1, DType::u8, world.device());
  const auto holds = [](const Tensor& all, int value) {
    return min(all).item<int>() == value && max(all).item<int>() == value;
  };
  {
    const Tensor all = world.all_gather(tensor).view({-1, count});
    for (int rank = 0; rank < world.size(); ++rank) CHECK(holds(all.select(0, rank), rank + 1));
  }
  world.all_reduce(tensor);
  CHECK(holds(tensor, world.size() * (world.size() + 1) / 2));
  fill(tensor, world.rank() + 7);
  world.broadcast(tensor, 0);
  CHECK(holds(tensor, 7));
}

}  // namespace tenon::test
