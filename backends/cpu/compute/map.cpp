// Feeds an elementwise program contiguous runs: the operands' rows if they are long and contiguous,
// and else boxes that the copy engine gathers.
#include <cstdlib>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"
#include "compute/map_plan.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t min_row_length = 64;
constexpr std::int64_t box_elements = 8192;

const Elements& operand(const MapJob& job, int i) {
  return i == 0 ? job.output : job.inputs[i - 1];
}

bool can_map_by_rows(const MapJob& job, std::int64_t count) {
  const int last = job.shape.rank - 1;
  for (int i = 0; i <= job.input_count; ++i) {
    if ((operand(job, i).strides[last] | 1) != 1) return false;
  }
  return job.shape.extents[last] >= min_row_length || count <= 8 * job.shape.extents[last];
}

/// The inputs that no axis from `first` on moves along.
std::uint32_t repeated_inputs(const MapJob& job, int first) {
  std::uint32_t repeated = 0;
  for (int i = 0; i < job.input_count; ++i) {
    std::int64_t moves = 0;
    for (int axis = first; axis < job.shape.rank; ++axis) moves |= job.inputs[i].strides[axis];
    repeated |= (moves == 0 ? 1U : 0U) << i;
  }
  return repeated;
}

struct Traffic {
  Traffic(const MapJob& job, std::int64_t count) {
    for (int i = 0; i <= job.input_count; ++i) {
      const Elements& each = operand(job, i);
      std::int64_t distinct = count;
      for (int axis = 0; axis < job.shape.rank; ++axis) {
        if (each.strides[axis] == 0) distinct /= job.shape.extents[axis];
      }
      bytes += distinct * size_of(each.dtype);
      is_in_place |= i > 0 && address_of(each) == address_of(job.output);
    }
  }

  std::int64_t bytes = 0;
  bool is_in_place = false;
};

/// Not inlined, nor is `map_boxes`, so that the stack holds only one of their plans.
[[gnu::noinline]] void map_rows(const ComputeContext& context, const MapJob& job,
                                std::int64_t count) {
  const int last = job.shape.rank - 1;
  const MapPlan plan(context, job, repeated_inputs(job, last));
  std::int64_t nanoseconds = 0;
  bool stream = false;
  if (count > run_granule) {
    const Traffic traffic(job, count);
    nanoseconds = nanoseconds_to_move(traffic.bytes) + count / 1024 * plan.nanoseconds_per_1024();
    // The lines of an output that is also read are in the cache already.
    stream = context.should_stream(traffic.bytes) && !traffic.is_in_place &&
             job.shape.extents[last] >= 512;
  }
  ScratchPool buffers(job.context, plan.bytes());
  context.parallel_for(
      divide_up(count, run_granule), {nanoseconds, Tuning::op_setup},
      [&](std::int64_t begin, std::int64_t end) {
        const ScratchPool::Lease memory(buffers);
        MapPlan::Runner runner(plan, memory.data());
        for_each_run(job.shape, begin, end,
                     [&](const BoxCursor& row, std::int64_t column, std::int64_t length) {
                       Byte* addresses[1 + most_program_inputs];
                       const auto start = [&](const Elements& each) {
                         return address_of(
                             each, row.position(each.strides) + column * each.strides[last]);
                       };
                       addresses[0] = start(job.output);
                       for (int i = 0; i < job.input_count; ++i)
                         addresses[1 + i] = start(job.inputs[i]);
                       runner.run(addresses, length, stream);
                     });
        if (stream) finish_streaming();
      });
}

/// Boxes hold whole cache lines of a transposed input, and otherwise fill up from the last axis.
Grid grid_of(const MapJob& job) {
  Grid grid(job.shape);
  const int last = job.shape.rank - 1;
  std::int64_t elements = 1;
  for (int i = 0; i < job.input_count && elements == 1; ++i) {
    const std::int64_t* const strides = job.inputs[i].strides;
    int fastest = last;
    for (int axis = 0; axis < last; ++axis) {
      if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[fastest]))
        fastest = axis;
    }
    if (fastest != last)
      elements = grid.box[fastest] = std::min<std::int64_t>(job.shape.extents[fastest], 64);
  }
  for (int axis = last; axis >= 0; --axis) {
    elements /= grid.box[axis];
    grid.box[axis] = std::min(job.shape.extents[axis], box_elements / elements);
    elements *= grid.box[axis];
  }
  return grid;
}

/// One operand's part of a box.
class BoxPart {
 public:
  BoxPart(const Elements& whole, const BoxCursor& box, int rank) : part_(whole) {
    part_.offset += box.position(whole.strides);
    for (int axis = rank - 1; axis >= 0; count_ *= box.extent(axis--)) {
      is_run_ &= box.extent(axis) == 1 || whole.strides[axis] == count_;
    }
  }

  std::int64_t count() const { return count_; }
  Byte* address() const { return address_of(part_); }
  bool is_run() const { return is_run_; }

  /// To `run`, or with `scatters`, from it.
  void move(const ComputeContext& context, const BoxCursor& box, int rank, Byte* run,
            bool scatters) const {
    plugin::LoopNest<2> nest;
    std::int64_t stride = count_;
    for (int axis = 0; axis < rank; ++axis) {
      stride /= box.extent(axis);
      nest.add(box.extent(axis),
               [&](int i) { return (i == 0) == scatters ? part_.strides[axis] : stride; });
    }
    const Elements packed{part_.dtype, run};
    scatters ? context.copy(nest, part_, packed) : context.copy(nest, packed, part_);
  }

 private:
  Elements part_;
  std::int64_t count_ = 1;
  bool is_run_ = true;
};

[[gnu::noinline]] void map_boxes(const ComputeContext& context, const MapJob& job,
                                 std::int64_t count) {
  const int rank = job.shape.rank;
  const Grid grid = grid_of(job);
  const std::uint32_t repeated = repeated_inputs(job, 0);
  const MapPlan plan(context, job, repeated);
  const auto box_bytes = [&](int i) {
    return round_up_to_lines(std::min(count, box_elements) * size_of(operand(job, i).dtype));
  };
  std::int64_t bytes = plan.bytes();
  for (int i = 0; i <= job.input_count; ++i) bytes += box_bytes(i);
  ScratchPool buffers(job.context, bytes);
  const std::int64_t nanoseconds = 2 * nanoseconds_to_move(Traffic(job, count).bytes) +
                                   count / 1024 * plan.nanoseconds_per_1024();
  context.parallel_for(grid.boxes(), nanoseconds, [&](std::int64_t begin, std::int64_t end) {
    const ScratchPool::Lease memory(buffers);
    MapPlan::Runner runner(plan, memory.data());
    for (BoxCursor box(grid, begin); begin < end; ++begin, box.advance()) {
      Byte* addresses[1 + most_program_inputs];
      Byte* run = memory.data() + plan.bytes();
      for (int i = 1; i <= job.input_count; run += box_bytes(i++)) {
        const BoxPart input(operand(job, i), box, rank);
        const bool is_ready = input.is_run() || (repeated >> (i - 1) & 1) != 0;
        addresses[i] = is_ready ? input.address() : run;
        if (!is_ready) input.move(context, box, rank, run, false);
      }
      const BoxPart output(job.output, box, rank);
      addresses[0] = output.is_run() ? output.address() : run;
      runner.run(addresses, output.count(), false);
      if (!output.is_run()) output.move(context, box, rank, run, true);
    }
  });
}

}  // namespace

void run(const ComputeContext& context, const MapJob& job) {
  const std::int64_t count = count_of(job.shape);
  can_map_by_rows(job, count) ? map_rows(context, job, count) : map_boxes(context, job, count);
}

}  // namespace tenon::cpu
