// RoPE: the sines and cosines of a position are computed once, for all the rows that share it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"
#include "simd/attention_kernels.hpp"

namespace tenon::cpu {
namespace {

/// Of the rows that are turned at once: they stay in the first-level cache.
constexpr std::int64_t max_block_elements = 4096;

/// `base ^ (-i / count)`, with no `pow` for each. The table doubles at each step, and a power of
/// the ratio is held as its distance from 1, whose error squaring does not double.
void fill_falling(double base, std::int64_t count, double* frequencies) {
  double step = std::expm1(-std::log(base) / static_cast<double>(count));
  frequencies[0] = 1;
  for (std::int64_t done = 1; done < count; done *= 2, step *= 2 + step) {
    const std::int64_t more = std::min(done, count - done);
    for (std::int64_t i = 0; i < more; ++i)
      frequencies[done + i] = frequencies[i] + frequencies[i] * step;
  }
}

/// One thread's tables and buffer.
class Rotator {
 public:
  Rotator(const ComputeContext& context, const RopeJob& job, std::int64_t block_rows)
      : context_(context),
        job_(job),
        last_(job.shape.rank - 1),
        features_(job.shape.extents[last_]),
        angles_(job.interleaved ? features_ : features_ / 2),
        table_bytes_(round_up_to_lines(angles_ * size_of(DType::f32))),
        memory_(4 * table_bytes_ + block_rows * features_ * size_of(DType::f32)) {
    std::fill_n(memory_.data(), 3 * table_bytes_, 0);
    const std::int64_t pairs = features_ / 2;
    auto* const table = at<double>(0);
    if (job.frequencies.memory == nullptr) {
      fill_falling(job.base, pairs, table);
    } else {
      context.copy(
          1, pairs, {DType::f64, memory_.data(), 0},
          {job.frequencies.dtype, address_of(job.frequencies), 0, job.frequencies.strides[0]});
    }
    for (std::int64_t pair = pairs - 1; job.interleaved && pair >= 0; --pair) {
      table[2 * pair + 1] = table[pair];
      table[2 * pair] = -table[pair];
    }
  }

  void turn(const BoxCursor& block) {
    move_to(block.address(job_.positions));
    const std::int64_t rows = block.extent(last_ - 1);
    const auto matrix = [&](const Elements& elements) {
      return Matrix{elements.dtype, block.address(elements), elements.strides[last_ - 1],
                    elements.strides[last_]};
    };
    const Matrix input = matrix(job_.input);
    const Matrix output = matrix(job_.output);
    const Matrix buffer{DType::f32, at<Byte>(4), features_};
    const auto is_ready = [](const Matrix& each) {
      return each.dtype == DType::f32 && each.column_stride == 1;
    };
    const Matrix& in = is_ready(input) ? input : buffer;
    const Matrix& out = is_ready(output) ? output : buffer;
    if (!is_ready(input)) context_.copy(rows, features_, buffer, input);
    (job_.interleaved ? context_.attention.turn_neighbours : context_.attention.turn_halves)(
        {rows, features_, in.address, in.row_stride * size_of(DType::f32), out.address,
         out.row_stride * size_of(DType::f32), at<float>(3), at<float>(2)});
    if (!is_ready(output)) context_.copy(rows, features_, output, buffer);
  }

 private:
  /// The frequencies take two tables. Then come the sines, the cosines and the buffer.
  template <class T>
  T* at(int table) const {
    return reinterpret_cast<T*>(memory_.data() + table * table_bytes_);
  }

  void move_to(Byte* position) {
    if (std::exchange(position_, position) == position) return;
    double value = 0;
    context_.copy(1, 1, {DType::f64, reinterpret_cast<Byte*>(&value), 0},
                  {job_.positions.dtype, position, 0});
    context_.attention.sines_and_cosines(value, at<double>(0), angles_, at<float>(2), at<float>(3));
  }

  const ComputeContext& context_;
  const RopeJob& job_;
  int last_;
  std::int64_t features_;
  std::int64_t angles_;
  std::int64_t table_bytes_;
  LocalBuffer memory_;
  const Byte* position_ = nullptr;  ///< Whose sines and cosines the tables hold.
};

}  // namespace

void run(const ComputeContext& context, const RopeJob& job) {
  const int inner = job.shape.rank - 2;
  const std::int64_t features = job.shape.extents[inner + 1];
  Grid blocks({inner + 1, job.shape.extents});
  if (job.positions.strides[inner] == 0) {
    blocks.box[inner] = std::min(job.shape.extents[inner], divide_up(max_block_elements, features));
  }
  const std::int64_t count = blocks.boxes();
  const Cost cost(nanoseconds_to_move(8 * count_of(job.shape)) + count * features / 2,
                  Tuning::op_setup);
  context.parallel_for(count, cost, [&](std::int64_t begin, std::int64_t end) {
    Rotator rotator(context, job, blocks.box[inner]);
    for (BoxCursor block(blocks, begin); begin < end; ++begin, block.advance()) rotator.turn(block);
  });
}

}  // namespace tenon::cpu
