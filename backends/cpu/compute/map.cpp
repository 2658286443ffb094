// Feeds an elementwise program contiguous runs: the operands' rows if they are long and contiguous,
// and else boxes that the copy engine gathers.
#include <cstdlib>
#include <utility>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"
#include "compute/map_plan.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t min_row_length = 64;
constexpr std::int64_t box_elements = 8192;

/// Fewer are neither shared nor streamed.
constexpr std::int64_t min_shared_elements = 1024;

const Elements& operand(const MapJob& job, int i) {
  return i == 0 ? job.output : job.inputs[i - 1];
}

bool can_map_by_rows(const MapJob& job) {
  const int last = job.shape.rank - 1;
  for (int i = 0; i <= job.input_count; ++i) {
    if ((operand(job, i).strides[last] | 1) != 1) return false;
  }
  return job.shape.extents[last] >= min_row_length ||
         count_of(job.shape) <= 8 * job.shape.extents[last];
}

/// The inputs that are one element throughout a row, or else throughout the job.
std::uint32_t repeated_inputs(const MapJob& job, bool by_rows) {
  const int first = by_rows ? job.shape.rank - 1 : 0;
  std::uint32_t repeated = 0;
  for (int i = 0; i < job.input_count; ++i) {
    std::int64_t moves = 0;
    for (int axis = first; axis < job.shape.rank; ++axis) moves |= job.inputs[i].strides[axis];
    repeated |= (moves == 0 ? 1U : 0U) << i;
  }
  return repeated;
}

/// The output's and the inputs', from `column` of a row on.
void find_addresses(const MapJob& job, const BoxCursor& row, std::int64_t column,
                    Byte** addresses) {
  for (int i = 0; i <= job.input_count; ++i) {
    const Elements& each = operand(job, i);
    addresses[i] =
        address_of(each, row.position(each.strides) + column * each.strides[job.shape.rank - 1]);
  }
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

class Mapper {
 public:
  Mapper(const ComputeContext& context, const MapJob& job, bool by_rows, const MapPlan& plan)
      : context_(context), job_(job), count_(count_of(job.shape)), by_rows_(by_rows), plan_(plan) {
    if (count_ < min_shared_elements) return;
    const Traffic traffic(job, count_);
    nanoseconds_ = (by_rows_ ? 1 : 2) * nanoseconds_to_move(traffic.bytes) +
                   count_ / 1024 * plan_.nanoseconds_per_1024();
    // The lines of an output that is also read are in the cache already.
    streams_ = context.should_stream(traffic.bytes) && !traffic.is_in_place &&
               job.shape.extents[job.shape.rank - 1] >= 512;
  }

  void run() const { by_rows_ ? map_rows() : map_boxes(); }

 private:
  void map_rows() const {
    ScratchPool buffers(job_.context, plan_.bytes());
    const auto map_granules = [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      MapPlan::Runner runner(plan_, memory.data());
      for_each_run(job_.shape, begin, end,
                   [&](const BoxCursor& row, std::int64_t column, std::int64_t length) {
                     Byte* addresses[1 + most_program_inputs];
                     find_addresses(job_, row, column, addresses);
                     runner.run(addresses, length, streams_);
                   });
      if (streams_) finish_streaming();
    };
    context_.parallel_for(divide_up(count_, run_granule), {nanoseconds_, Tuning::op_setup},
                          map_granules);
  }

  [[gnu::noinline]] void map_boxes() const {
    const int rank = job_.shape.rank;
    const Grid grid = grid_of(job_);
    const auto box_bytes = [&](int i) {
      return round_up_to_lines(std::min(count_, box_elements) * size_of(operand(job_, i).dtype));
    };
    std::int64_t bytes = plan_.bytes();
    for (int i = 0; i <= job_.input_count; ++i) bytes += box_bytes(i);
    ScratchPool buffers(job_.context, bytes);
    context_.parallel_for(grid.boxes(), nanoseconds_, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      MapPlan::Runner runner(plan_, memory.data());
      for (BoxCursor box(grid, begin); begin < end; ++begin, box.advance()) {
        Byte* addresses[1 + most_program_inputs];
        Byte* run = memory.data() + plan_.bytes();
        for (int i = 1; i <= job_.input_count; run += box_bytes(i++)) {
          const BoxPart input(operand(job_, i), box, rank);
          const bool is_ready = input.is_run() || (plan_.repeated() >> (i - 1) & 1) != 0;
          addresses[i] = is_ready ? input.address() : run;
          if (!is_ready) input.move(context_, box, rank, run, false);
        }
        const BoxPart output(job_.output, box, rank);
        addresses[0] = output.is_run() ? output.address() : run;
        runner.run(addresses, output.count(), false);
        if (!output.is_run()) output.move(context_, box, rank, run, true);
      }
    });
  }

  const ComputeContext& context_;
  const MapJob& job_;
  std::int64_t count_;
  bool by_rows_;
  bool streams_ = false;
  std::int64_t nanoseconds_ = 0;
  const MapPlan& plan_;
};

/// A recorded job of a few rows. It keeps its constants, and the addresses of every row.
class SmallMap {
 public:
  static bool fits(const MapJob& job, const MapPlan& plan) {
    return count_of(job.shape) < min_shared_elements && plan.bytes() <= 4 * block_bytes;
  }

  SmallMap(const ComputeContext& /*context*/, const MapJob& job, const MapPlan& plan,
           JobStore* store)
      : operands_(1 + job.input_count),
        length_(job.shape.extents[job.shape.rank - 1]),
        rows_(count_of(job.shape) / length_),
        addresses_(reinterpret_cast<Byte**>(store->allocate(rows_ * operands_ * sizeof(Byte*)))),
        runner_(plan, store->allocate(plan.bytes())) {
    for_each_run(job.shape, 0, divide_up(count_of(job.shape), run_granule),
                 [&, next = addresses_](const BoxCursor& row, std::int64_t /*column*/,
                                        std::int64_t /*length*/) mutable {
                   find_addresses(job, row, 0, std::exchange(next, next + operands_));
                 });
  }

  void run() {
    for (std::int64_t row = 0; row < rows_; ++row)
      runner_.run(addresses_ + row * operands_, length_, false);
  }

 private:
  std::int64_t operands_;
  std::int64_t length_;
  std::int64_t rows_;
  Byte** addresses_;
  MapPlan::Runner runner_;
};

}  // namespace

void run(const ComputeContext& context, const MapJob& job) {
  const bool by_rows = can_map_by_rows(job);
  Mapper(context, job, by_rows, MapCompiler(context, job, repeated_inputs(job, by_rows))).run();
}

void record(Recording& recording, const MapJob& job) {
  const bool by_rows = can_map_by_rows(job);
  const MapCompiler plan(recording.context(), job, repeated_inputs(job, by_rows));
  const MapPlan& kept = plan.keep_in(recording.store());
  by_rows&& SmallMap::fits(job, kept) ? recording.add<SmallMap>(job, kept, &recording.store())
                                      : recording.add<Mapper>(job, by_rows, kept);
}

}  // namespace tenon::cpu
