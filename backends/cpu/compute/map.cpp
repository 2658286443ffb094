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
constexpr std::int64_t max_local_box_bytes = 144 << 10;

/// So few are in the cache, and only arithmetic can make them worth sharing.
constexpr std::int64_t max_small_elements = 2048;

const Elements& operand(const MapJob& job, int i) {
  return i == 0 ? job.output : job.inputs[i - 1];
}

bool can_map_by_rows(const MapJob& job) {
  const int last = job.shape.rank - 1;
  for (int i = 0; i <= job.input_count; ++i) {
    if ((operand(job, i).strides[last] | 1) != 1) return false;
  }
  return job.shape.extents[last] >= min_row_length ||
         count_of(job.shape) <= 16 * job.shape.extents[last];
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

/// The rows from the element at `position` on, which follow each other along `axis`.
MapRows rows_of(const Elements& each, std::int64_t position, int axis) {
  return {address_of(each, position), axis < 0 ? 0 : each.strides[axis] * size_of(each.dtype)};
}

bool is_in_place(const MapJob& job) {
  return std::any_of(job.inputs, job.inputs + job.input_count, [&](const Elements& input) {
    return address_of(input) == address_of(job.output);
  });
}

/// What the job reads and writes.
std::int64_t bytes_of(const MapJob& job) {
  std::int64_t bytes = 0;
  for (int i = 0; i <= job.input_count; ++i) {
    const Elements& each = operand(job, i);
    std::int64_t distinct = size_of(each.dtype);
    for (int axis = 0; axis < job.shape.rank; ++axis)
      distinct *= each.strides[axis] == 0 ? 1 : job.shape.extents[axis];
    bytes += distinct;
  }
  return bytes;
}

/// Boxes hold whole cache lines of a transposed input, and otherwise fill up from the last axis.
/// They hold whole rows if they can, since a box is then one run of the other operands.
Grid grid_of(const MapJob& job) {
  Grid grid(job.shape);
  const std::int64_t* const extents = job.shape.extents;
  if (count_of(job.shape) <= box_elements) {
    std::copy_n(extents, job.shape.rank, grid.box);
    return grid;
  }
  const int last = job.shape.rank - 1;
  const std::int64_t whole_rows = box_elements / extents[last] & -16;
  const std::int64_t height = whole_rows != 0 && whole_rows < 64 ? whole_rows : 64;
  std::int64_t elements = 1;
  for (int i = 0; i < job.input_count && elements == 1; ++i) {
    const std::int64_t* const strides = job.inputs[i].strides;
    int fastest = last;
    for (int axis = 0; axis < last; ++axis) {
      if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[fastest]))
        fastest = axis;
    }
    if (fastest != last) elements = grid.box[fastest] = std::min(extents[fastest], height);
  }
  for (int axis = last; axis >= 0; --axis) {
    elements /= grid.box[axis];
    const std::int64_t room = box_elements / elements;
    grid.box[axis] = std::min(room, even_share(extents[axis], room, axis == last ? 32 : 1));
    elements *= grid.box[axis];
  }
  return grid;
}

/// If a box is long parts of rows, which are used where they lie, the axis along which those follow
/// each other. Else -1, and a box is one run.
int row_axis_of(const Grid& grid) {
  const int last = grid.shape.rank - 1;
  const std::int64_t* const end = grid.box + last;
  const auto is_wide = [](std::int64_t extent) { return extent > 1; };
  const bool has_long_parts = *end >= min_row_length && *end < grid.shape.extents[last];
  if (!has_long_parts || std::count_if(grid.box, end, is_wide) != 1) return -1;
  return static_cast<int>(std::find_if(grid.box, end, is_wide) - grid.box);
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
  bool is_run() const { return is_run_; }
  MapRows rows(int axis) const { return rows_of(part_, 0, axis); }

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

/// A job of a few rows. A recording keeps it, with its constants and its addresses.
class SmallMap {
 public:
  static constexpr std::int64_t max_bytes = 8 * block_bytes;

  static bool fits(const MapJob& job, const MapPlan& plan) {
    const std::int64_t count = count_of(job.shape);
    return job.shape.rank <= 2 && plan.bytes() <= max_bytes && count <= max_small_elements &&
           !Cost(count * plan.nanoseconds_per_1024() / 1024, Tuning::op_setup).is_worth_sharing();
  }

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the job's operands are read.
  SmallMap(const ComputeContext& /*context*/, const MapJob& job, const MapPlan& plan, Byte* memory)
      : rows_(job.shape.rank == 1 ? 1 : job.shape.extents[0]),
        length_(job.shape.extents[job.shape.rank - 1]),
        runner_(plan, memory, {.is_in_place = is_in_place(job)}) {
    for (int i = 0; i <= job.input_count; ++i)
      operands_[i] = rows_of(operand(job, i), 0, job.shape.rank - 2);
  }

  void run() { runner_.run(operands_, rows_, length_); }

 private:
  std::int64_t rows_;
  std::int64_t length_;
  MapRows operands_[1 + most_program_inputs];
  MapPlan::Runner runner_;
};

class Mapper {
 public:
  Mapper(const ComputeContext& context, const MapJob& job, bool by_rows, const MapPlan& plan)
      : context_(context), job_(job), plan_(plan), count_(count_of(job.shape)), by_rows_(by_rows) {
    const std::int64_t bytes = bytes_of(job);
    nanoseconds_ = (by_rows_ ? 1 : 2) * nanoseconds_to_move(bytes) +
                   count_ / 1024 * plan_.nanoseconds_per_1024();
    access_.is_in_place = is_in_place(job);
    if (!by_rows) return;
    access_.ahead = context.prefetch_distance(bytes);
    // The lines of an output that is also read are in the cache already. The ends of a row cannot
    // be streamed, unless they are those of cache lines.
    const std::int64_t length = job.shape.extents[job.shape.rank - 1];
    access_.streams = context.should_stream(bytes) && !access_.is_in_place &&
                      (length >= 512 || length % 128 == 0);
  }

  void run() const { by_rows_ ? map_rows() : map_boxes(); }

 private:
  void map_rows() const {
    const int last = job_.shape.rank - 1;
    ScratchPool buffers(job_.context, plan_.bytes());
    const auto map_granules = [&, last](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      MapPlan::Runner runner(plan_, memory.data(), access_);
      for_each_rows<true>(
          job_.shape, begin, end,
          [&](const BoxCursor& row, std::int64_t column, std::int64_t length, std::int64_t rows) {
            MapRows operands[1 + most_program_inputs];
            for (int i = 0; i <= job_.input_count; ++i) {
              const Elements& each = operand(job_, i);
              operands[i] =
                  rows_of(each, row.position(each.strides) + column * each.strides[last], last - 1);
            }
            runner.run(operands, rows, length);
          });
      if (access_.streams) finish_streaming();
    };
    context_.parallel_for(divide_up(count_, run_granule), {nanoseconds_, Tuning::op_setup},
                          map_granules);
  }

  [[gnu::noinline]] void map_boxes() const {
    const int rank = job_.shape.rank;
    const Grid grid = grid_of(job_);
    const int row_axis = row_axis_of(grid);
    const auto box_bytes = [&](int i) {
      return round_up_to_lines(std::min(count_, box_elements) * size_of(operand(job_, i).dtype));
    };
    const auto is_ready = [&](int i, const BoxPart& part) {
      return part.is_run() || plan_.is_repeated(i) ||
             (row_axis >= 0 && operand(job_, i).strides[rank - 1] == 1);
    };
    std::int64_t bytes = plan_.bytes();
    for (int i = 0; i <= job_.input_count; ++i) bytes += box_bytes(i);
    ScratchPool buffers(job_.context, bytes, max_local_box_bytes);
    context_.parallel_for(grid.boxes(), nanoseconds_, [&](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease memory(buffers);
      MapPlan::Runner runner(plan_, memory.data(), access_);
      for (BoxCursor box(grid, begin); begin < end; ++begin, box.advance()) {
        const BoxPart output(job_.output, box, rank);
        const std::int64_t length = row_axis >= 0 ? box.extent(rank - 1) : output.count();
        MapRows operands[1 + most_program_inputs];
        Byte* run = memory.data() + plan_.bytes();
        for (int i = 0; i <= job_.input_count; run += box_bytes(i++)) {
          const BoxPart part(operand(job_, i), box, rank);
          if (is_ready(i, part)) {
            operands[i] = part.rows(row_axis);
            continue;
          }
          operands[i] = {run, length * size_of(operand(job_, i).dtype)};
          if (i != 0) part.move(context_, box, rank, run, false);
        }
        runner.run(operands, row_axis >= 0 ? box.extent(row_axis) : 1, length);
        if (!is_ready(0, output)) output.move(context_, box, rank, operands[0].address, true);
      }
    });
  }

  const ComputeContext& context_;
  const MapJob& job_;
  const MapPlan& plan_;
  std::int64_t count_;
  std::int64_t nanoseconds_;
  bool by_rows_;
  MapAccess access_;
};

}  // namespace

void run(const ComputeContext& context, const MapJob& job) {
  const bool by_rows = can_map_by_rows(job);
  const MapCompiler plan(context, job, repeated_inputs(job, by_rows));
  if (!by_rows || !SmallMap::fits(job, plan)) return Mapper(context, job, by_rows, plan).run();
  alignas(cache_line) Byte memory[SmallMap::max_bytes];
  SmallMap(context, job, plan, memory).run();
}

void record(Recording& recording, const MapJob& job) {
  const bool by_rows = can_map_by_rows(job);
  const MapCompiler plan(recording.context(), job, repeated_inputs(job, by_rows));
  const MapPlan& kept = plan.keep_in(recording.store());
  if (!by_rows || !SmallMap::fits(job, kept)) return recording.add<Mapper>(job, by_rows, kept);
  recording.add<SmallMap>(job, kept, recording.store().allocate(kept.bytes()));
}

}  // namespace tenon::cpu
