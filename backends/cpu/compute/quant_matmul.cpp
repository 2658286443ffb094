// Products with quantised weights. The activations are rounded to 8 bits once, and the threads then
// share out the columns. With few rows, a kernel streams the weights as they are stored. With more,
// a few panels at a time are unpacked into int8 tiles, which stay in the cache while the rows pass.
#include <algorithm>
#include <bit>
#include <cstring>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"
#include "compute/product_group.hpp"
#include "simd/quant_kernels.hpp"

namespace tenon::cpu {
namespace {

/// More rows than fit in this, once rounded, take several passes over the weights.
constexpr std::int64_t max_rounded_bytes = 8 << 20;

/// Unpacking takes as long as multiplying by five rows, so no fewer than these share it.
constexpr std::int64_t min_rows = 48;

/// For so many, unpacking hardly counts.
constexpr std::int64_t many_rows = 192;

/// Those of a kernel's registers.
constexpr std::int64_t row_multiple = 6;

constexpr std::int64_t unpacked_columns = 32;

/// Of streamed results that need converting.
constexpr std::int64_t converted_columns = 1024;

/// Of streamed weights with gaps. Read in place, they would come at half the speed.
constexpr std::int64_t gathered_bytes = 64 << 10;

/// What stays in the first-level cache while as much again is prefetched.
constexpr std::int64_t first_level_bytes = 17 << 10;

/// A task starts with nothing prefetched, so tasks are long.
constexpr std::int64_t task_nanoseconds = 200'000;

// On one core, with weights that come from memory.
constexpr std::int64_t int8_multiplications_per_nanosecond = 400;
constexpr std::int64_t nanoseconds_to_round_a_step = 3;

/// The operands for some rows of one expert.
struct QuantPass {
  std::int64_t rows;
  const RoundedStep* activations;
  const Byte* weights;
  const Byte* bias;  ///< Null, or f32 for whole panels.
  Matrix output;
  std::int64_t prefetched;  ///< How many bytes of the weights are in the cache already.
};

/// Does one pass. It holds copies of all that it needs, since another core would follow pointers
/// one cache miss after another.
class QuantMultiplier {
 public:
  QuantMultiplier(const ComputeContext& context, const QuantizedLinearJob& job,
                  const QuantPass& pass)
      : context_(context),
        kernels_(context.quant.formats[static_cast<int>(job.weight.format)]),
        pass_(pass),
        weight_(job.weight),
        panel_(context.quant.panel_columns),
        steps_(weight_.columns / quant_step),
        row_bytes_(row_bytes_of(weight_.format, weight_.columns)),
        streams_(job.rows <= max_streamed_rows && kernels_.stream_rows != nullptr),
        is_flat_(job.rows == 1 && kernels_.stream_flat != nullptr && steps_ >= flat_steps),
        unit_(streams_ ? panel_ : unpacked_columns),
        across_(divide_up(weight_.rows, unit_)),
        nanoseconds_(estimate_nanoseconds()),
        rows_(choose_rows()),
        segments_(choose_segments()),
        slab_steps_(choose_slab_steps()),
        pool_(job.context, kernel_bytes() + sums_bytes() + gather_bytes()) {}

  void run() {
    const Cost cost(nanoseconds_, Tuning::op_setup);
    const std::int64_t items = divide_up(pass_.rows, rows_) * across_;
    const std::int64_t even = context_.tasks_for(cost);
    const std::int64_t tasks =
        std::min(items, even * divide_up(nanoseconds_, even * task_nanoseconds));
    context_.parallel_for(tasks, cost, [this, items, tasks](std::int64_t begin, std::int64_t end) {
      prefetch_range(this, sizeof *this);
      multiply_items(begin * items / tasks, end * items / tasks);
    });
  }

 private:
  bool has_gaps() const { return weight_.row_stride != row_bytes_; }

  std::int64_t estimate_nanoseconds() const {
    return weight_.rows * row_bytes_ / Tuning::memory_bytes_per_nanosecond * (has_gaps() ? 3 : 1) +
           weight_.rows * weight_.columns / int8_multiplications_per_nanosecond * pass_.rows;
  }

  /// An item is so many rows by `unit_` columns. Rows are cut if the columns are too few. They
  /// are also cut if each thread gets many: other ops share out rows, and so leave a thread's input
  /// in its own cache, and look for its output there.
  std::int64_t choose_rows() const {
    if (pass_.rows <= min_rows) return pass_.rows;
    const std::int64_t threads = context_.threads_for(nanoseconds_);
    const std::int64_t down = threads == 1 || pass_.rows >= threads * many_rows
                                  ? threads
                                  : divide_up(8 * threads, across_);
    return even_share(pass_.rows, std::max(divide_up(pass_.rows, down), min_rows), row_multiple);
  }

  /// Memory gives its full speed only while a panel and the next fit in the first-level cache, so a
  /// single row cuts long columns into segments. Their activations must fit there too.
  std::int64_t choose_segments() const {
    if (!streams_ || is_flat_ || pass_.rows != 1 || panel_ * row_bytes_ <= first_level_bytes)
      return 1;
    const std::int64_t blocks = weight_.columns / block_elements_of(weight_.format);
    // Under eight steps, a segment costs more to add up than it gains.
    const auto wanted = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(steps_ / 8));
    const std::int64_t segments =
        std::clamp<std::int64_t>(wanted, 1, std::min(blocks & -blocks, panel_));
    return segment_bytes(segments) <= first_level_bytes ? segments : 1;
  }

  std::int64_t segment_bytes(std::int64_t segments) const {
    return steps_ / segments * panel_ * std::int64_t{sizeof(RoundedStep)};
  }

  /// How many steps are unpacked at once. Eight are whole blocks of any format.
  std::int64_t choose_slab_steps() const {
    if (streams_) return 0;
    const std::int64_t step_bytes = unit_ / panel_ * kernels_.tile_bytes;
    return even_share(steps_, divide_up(context_.tuning.l2_bytes / 3, step_bytes), 8);
  }

  /// The most columns of one call of `multiply_columns`.
  std::int64_t max_columns() const {
    if (!streams_) return unit_;
    if (has_gaps())
      return std::min(divide_up(gathered_bytes, panel_ * row_bytes_) * panel_, converted_columns);
    return pass_.output.dtype == DType::f32 ? weight_.rows : converted_columns;
  }

  // The parts of a thread's memory.
  std::int64_t kernel_bytes() const {
    if (!streams_) return unit_ / panel_ * slab_steps_ * kernels_.tile_bytes;
    if (is_flat_) return flat_length(steps_) * std::int64_t{sizeof(RoundedStep)};
    return segments_ == 1 ? 0 : segment_bytes(segments_);
  }
  /// For results that cannot be written in place.
  std::int64_t sums_bytes() const {
    return rows_ * (pass_.output.dtype == DType::f32 ? panel_ : max_columns()) * 4;
  }
  /// For weights that have gaps, or do not fill the last panel.
  std::int64_t gather_bytes() const {
    if (has_gaps()) return max_columns() * row_bytes_;
    return (weight_.rows & (panel_ - 1)) == 0 ? 0 : panel_ * row_bytes_;
  }

  void multiply_items(std::int64_t begin, std::int64_t end) {
    const ScratchPool::Lease memory(pool_);
    for (std::int64_t down = begin / across_; down * across_ < end; ++down) {
      std::int64_t column = std::max<std::int64_t>(begin - down * across_, 0) * unit_;
      const std::int64_t last = std::min((end - down * across_) * unit_, weight_.rows);
      const std::int64_t whole = last & -panel_;
      if (!streams_ && !has_gaps()) {
        prefetch_range(pass_.weights + column * row_bytes_,
                       std::min(unit_, last - column) * row_bytes_);
      }
      while (column < last) {
        const std::int64_t count =
            column < whole ? std::min(max_columns(), whole - column) : last - whole;
        multiply_columns(down * rows_, column, count, last, memory.data());
        column += count;
      }
    }
  }

  /// `count` columns are whole panels, or less than one. The thread goes on up to column `last`.
  void multiply_columns(std::int64_t row, std::int64_t column, std::int64_t count,
                        std::int64_t last, Byte* memory) const {
    const std::int64_t panels = divide_up(count, panel_);
    const Matrix output = pass_.output.from(row, column);
    const bool is_in_place = output.dtype == DType::f32 && count >= panel_;
    const Matrix sums =
        is_in_place ? output : Matrix{DType::f32, memory + kernel_bytes(), panels * panel_};
    // A kernel reads many columns at once, which the hardware's prefetchers do not follow.
    const std::int64_t next = streams_ ? column : column + count;
    const std::int64_t next_end = std::min(next + count, last) * row_bytes_;
    const std::int64_t next_begin = std::clamp(pass_.prefetched, next * row_bytes_, next_end);
    QuantProduct product{.rows = std::min(rows_, pass_.rows - row),
                         .panels = panels,
                         .steps = steps_,
                         .activations = pass_.activations + row * steps_,
                         .steps_per_row = steps_,
                         .weights = pass_.weights + column * weight_.row_stride,
                         .weight_stride = weight_.row_stride,
                         .start = pass_.bias == nullptr ? nullptr : pass_.bias + column * 4,
                         .start_stride = 0,
                         .out = sums.address,
                         .out_stride = sums.row_stride * 4,
                         .next = pass_.weights + (has_gaps() ? 0 : next_begin),
                         .next_bytes = has_gaps() ? 0 : next_end - next_begin};
    if (count < panel_ || has_gaps())
      gather(product, count, memory + kernel_bytes() + sums_bytes());
    if (!streams_) {
      unpack_and_multiply(product, memory);
    } else if (is_flat_) {
      kernels_.stream_flat(product, memory);
    } else if (segments_ > 1) {
      kernels_.stream_segments(product, segments_, memory);
    } else {
      (product.rows == 1 ? kernels_.stream_row : kernels_.stream_rows)(product);
    }
    if (!is_in_place) context_.copy(product.rows, count, output, sums);
  }

  /// Gives a product a dense copy of its `count` columns, and zeros for the rest of the panel.
  void gather(QuantProduct& product, std::int64_t count, Byte* copy) const {
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(copy + i * row_bytes_, product.weights + i * product.weight_stride, row_bytes_);
    }
    std::memset(copy + count * row_bytes_, 0, (product.panels * panel_ - count) * row_bytes_);
    product.weights = copy;
    product.weight_stride = row_bytes_;
  }

  void unpack_and_multiply(const QuantProduct& whole, Byte* tiles) const {
    QuantProduct slab = whole;
    slab.weights = tiles;
    slab.weight_stride = slab_steps_ * kernels_.tile_bytes;
    for (std::int64_t first = 0; first < steps_; first += slab_steps_) {
      slab.steps = std::min(slab_steps_, steps_ - first);
      slab.activations = whole.activations + first;
      slab.next_bytes = whole.next_bytes / steps_ * slab.steps;
      const Byte* const weights = whole.weights + row_bytes_of(weight_.format, first * quant_step);
      for (std::int64_t panel = 0; panel < whole.panels; ++panel) {
        kernels_.unpack(weights + panel * panel_ * whole.weight_stride, whole.weight_stride,
                        slab.steps, tiles + panel * slab.weight_stride);
      }
      kernels_.multiply(slab);
      slab.next += slab.next_bytes;
      slab.start = slab.out;
      slab.start_stride = slab.out_stride;
    }
  }

  const ComputeContext& context_;
  const QuantFormatKernels& kernels_;
  QuantPass pass_;
  QuantizedMatrix weight_;
  std::int64_t panel_;
  std::int64_t steps_;
  std::int64_t row_bytes_;
  bool streams_;
  bool is_flat_;
  std::int64_t unit_;
  std::int64_t across_;
  std::int64_t nanoseconds_;
  std::int64_t rows_;
  std::int64_t segments_;
  std::int64_t slab_steps_;
  ScratchPool pool_;
};

void round_rows(const ComputeContext& context, const QuantizedMatrix& weight, const Matrix& input,
                std::int64_t rows, RoundedStep* rounded) {
  const RoundKernel round =
      context.quant.formats[static_cast<int>(weight.format)].round[slot(input.dtype)];
  const std::int64_t steps = weight.columns / quant_step;
  const Cost cost(rows * steps * nanoseconds_to_round_a_step, Tuning::op_setup);
  context.parallel_for(rows, cost, [=](std::int64_t begin, std::int64_t end) {
    const std::int64_t at_once = input.row_stride == steps * quant_step ? end - begin : 1;
    for (std::int64_t row = begin; row < end; row += at_once) {
      round(input.from(row, 0).address, at_once * steps, rounded + row * steps);
    }
  });
}

Matrix matrix_of_expert(const Elements& side, std::int64_t expert) {
  return {side.dtype, address_of(side, expert * side.strides[0]), side.strides[1]};
}

}  // namespace

void run(const ComputeContext& context, const QuantizedLinearJob& job, std::int64_t prefetched) {
  const std::int64_t columns = job.weight.rows;
  const std::int64_t panel = context.quant.panel_columns;
  const std::int64_t row_bytes = job.weight.columns / quant_step * sizeof(RoundedStep);
  const std::int64_t rows =
      even_share(job.rows, std::max(max_rounded_bytes / row_bytes, min_rows), row_multiple);
  const bool has_bias = job.bias.memory != nullptr;
  const bool copies_bias = has_bias && (job.bias.dtype != DType::f32 || columns % panel != 0);
  ScratchPool pool(job.context, rows * row_bytes + (copies_bias ? (columns + panel) * 4 : 0));
  const ScratchPool::Lease memory(pool);
  auto* const rounded = reinterpret_cast<RoundedStep*>(memory.data());
  for (std::int64_t expert = 0; expert < job.experts; ++expert) {
    const Byte* const weights = static_cast<const Byte*>(job.weight.memory) + job.weight.offset +
                                expert * job.expert_stride;
    Byte* bias = has_bias ? address_of(job.bias, expert * job.bias.strides[0]) : nullptr;
    if (copies_bias) {
      const Matrix copy{DType::f32, memory.data() + rows * row_bytes, 0};
      context.copy(1, columns, copy, {job.bias.dtype, bias, 0});
      std::memset(copy.from(0, columns).address, 0, panel * 4);
      bias = copy.address;
    }
    for (std::int64_t row = 0; row < job.rows; row += rows) {
      const QuantPass pass{std::min(rows, job.rows - row),
                           rounded,
                           weights,
                           bias,
                           matrix_of_expert(job.output, expert).from(row, 0),
                           prefetched};
      round_rows(context, job.weight, matrix_of_expert(job.input, expert).from(row, 0), pass.rows,
                 rounded);
      QuantMultiplier(context, job, pass).run();
    }
  }
}

void record(Recording& recording, const QuantizedLinearJob& job) {
  if (!try_record_in_group(recording, job)) record<QuantizedLinearJob>(recording, job);
}

}  // namespace tenon::cpu
