// The jobs that take whole rows, which the threads share.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// `passes` is the cost of an element, in copies of an f32.
template <class Body>
void parallel_for_rows(const ComputeContext& context, const Rows& rows, std::int64_t passes,
                       Body body) {
  constexpr std::int64_t nanoseconds_per_row = 15;
  context.parallel_for(
      rows.count,
      rows.count * (nanoseconds_per_row + nanoseconds_to_move(8 * passes * rows.length)), body);
}

/// What a normalization adds to `RowBlock`.
struct NormOperands {
  const Byte* weight = nullptr;
  const Byte* bias = nullptr;
  double epsilon = 0;
};

void run_kernel(const ComputeContext& context, const Rows& rows, RowsKernel kernel,
                const NormOperands& operands, ScratchPool& scratch_rows) {
  const std::int64_t size = size_of(rows.input.dtype);
  const auto ends = reinterpret_cast<std::uintptr_t>(address_of(rows.output)) |
                    (rows.count > 1 ? rows.length * size : 0);
  const bool stream =
      context.should_stream(2 * rows.count * rows.length * size) && ends % cache_line == 0;
  parallel_for_rows(context, rows, 2, [&](std::int64_t begin, std::int64_t end) {
    const ScratchPool::Lease scratch(scratch_rows);
    kernel({.in = address_of(rows.input, begin * rows.input.strides[0]),
            .stride = rows.input.strides[0] * size,
            .out = address_of(rows.output, begin * rows.length),
            .count = end - begin,
            .length = rows.length,
            .stream = stream,
            .weight = operands.weight,
            .bias = operands.bias,
            .scratch = scratch.data(),
            .epsilon = operands.epsilon});
    if (stream) finish_streaming();
  });
}

const DTypeTable<RowsKernel>& kernels_of(const ComputeKernels& kernels,
                                         Normalization normalization) {
  switch (normalization) {
    case Normalization::softmax: return kernels.softmax;
    case Normalization::layer_norm: return kernels.layer_norm;
    case Normalization::rms_norm: break;
  }
  return kernels.rms_norm;
}

/// A value and its position, in the order of `top`: the better is the lesser.
struct Candidate {
  std::int64_t rank;
  std::int64_t position;

  bool operator<(const Candidate& other) const {
    return rank != other.rank ? rank < other.rank : position < other.position;
  }
};

/// Grows with the value, and is greatest for NaN.
template <class T>
std::int64_t rank_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    if (std::isnan(value)) return std::numeric_limits<std::int64_t>::max();
    const auto bits = std::bit_cast<std::int64_t>(static_cast<double>(value));
    return bits < 0 ? std::numeric_limits<std::int64_t>::min() - bits : bits;
  }
}

/// Where the kernel for a small `k` does not apply, it keeps the best `k` so far in a heap, and
/// skips by vectors to the next value that beats the worst.
template <class T>
class TopFinder {
 public:
  static constexpr std::int64_t chunk = 1024;
  static std::int64_t bytes(std::int64_t k) { return chunk * sizeof(T) + k * sizeof(Candidate); }

  TopFinder(const ComputeContext& context, const TopJob& job, Byte* memory)
      : job_(job),
        dtype_(job.rows.input.dtype),
        converter_(context.engine.converter(dtype_, compute_type_of(dtype_))),
        search_(context.kernels.search[slot(compute_type_of(dtype_))]),
        top_small_k_(context.kernels.top_small_k[slot(dtype_)]),
        values_(memory),
        heap_(reinterpret_cast<Candidate*>(memory + chunk * sizeof(T))) {}

  void find(std::int64_t row) {
    const std::int64_t k = job_.k;
    const std::int64_t length = job_.rows.length;
    const Byte* const in = address_of(job_.rows.input, row * job_.rows.input.strides[0]);
    std::int64_t few[max_small_k];
    const bool is_found = k <= max_small_k && std::in_range<std::int32_t>(length) &&
                          top_small_k_(in, length, k, job_.largest, few);
    if (!is_found) sort_in_heap(in);
    const std::int64_t size = size_of(dtype_);
    Byte* const values = address_of(job_.rows.output, row * k);
    Byte* const positions = address_of(job_.positions, row * k);
    for (std::int64_t i = 0; i < k; ++i) {
      const std::int64_t position = is_found ? few[i] : heap_[i].position;
      size == sizeof(T) ? std::memcpy(values + i * size, in + position * size, sizeof(T))
                        : std::memcpy(values + i * size, in + position * size, 2);
      std::memcpy(positions + i * sizeof position, &position, sizeof position);
    }
  }

 private:
  void sort_in_heap(const Byte* in) {
    const std::int64_t step = converter_.keeps_bits() ? job_.rows.length : chunk;
    for (std::int64_t first = 0; first < job_.rows.length; first += step) {
      const std::int64_t count = std::min(step, job_.rows.length - first);
      if (!converter_.keeps_bits()) {
        converter_.run(in + first * size_of(dtype_), values_, count, false);
      }
      offer(converter_.keeps_bits() ? in : values_, first, count);
    }
    std::sort(heap_, heap_ + job_.k);
  }

  void offer(const Byte* values, std::int64_t first, std::int64_t count) {
    const std::int64_t k = job_.k;
    const auto candidate = [&](std::int64_t i) {
      T value;
      std::memcpy(&value, values + i * sizeof(T), sizeof value);
      return Candidate{job_.largest ? ~rank_of(value) : rank_of(value), first + i};
    };
    std::int64_t i = 0;
    for (; i < count && first + i < k; ++i) heap_[first + i] = candidate(i);
    if (i > 0 && first + i == k) std::make_heap(heap_, heap_ + k);
    while (i < count) {
      const T worst = value_of(heap_[0]);
      i += search_(values + i * sizeof(T), count - i, reinterpret_cast<const Byte*>(&worst),
                   job_.largest);
      if (i < count) replace_worst(candidate(i++));
    }
  }

  T value_of(const Candidate& candidate) const {
    const std::int64_t rank = job_.largest ? ~candidate.rank : candidate.rank;
    if constexpr (std::is_integral_v<T>) return static_cast<T>(rank);
    return static_cast<T>(
        std::bit_cast<double>(rank < 0 ? std::numeric_limits<std::int64_t>::min() - rank : rank));
  }

  void replace_worst(const Candidate& better) {
    std::pop_heap(heap_, heap_ + job_.k);
    heap_[job_.k - 1] = better;
    std::push_heap(heap_, heap_ + job_.k);
  }

  const TopJob& job_;
  DType dtype_;
  const Converter& converter_;
  SearchKernel search_;
  TopSmallKKernel top_small_k_;
  Byte* values_;
  Candidate* heap_;
};

template <class T>
void find_top(const ComputeContext& context, const TopJob& job) {
  ScratchPool buffers(job.context, TopFinder<T>::bytes(job.k));
  parallel_for_rows(context, job.rows, 4, [&](std::int64_t begin, std::int64_t end) {
    const ScratchPool::Lease memory(buffers);
    TopFinder<T> finder(context, job, memory.data());
    for (std::int64_t row = begin; row < end; ++row) finder.find(row);
  });
}

}  // namespace

void run(const ComputeContext& context, const ScanJob& job) {
  ScratchPool none(job.context, 0);
  run_kernel(context, job.rows, context.kernels.scan[slot(job.rows.input.dtype)], {}, none);
}

void run(const ComputeContext& context, const NormalizeJob& job) {
  const DType dtype = job.rows.input.dtype;
  const DType type = compute_type_of(dtype);
  const std::int64_t row_bytes = round_up_to_lines(job.rows.length * size_of(type));
  const auto needs_widening = [&](const Elements& row) {
    return row.memory != nullptr && row.dtype != type;
  };
  ScratchPool affine(job.context,
                     needs_widening(job.weight) || needs_widening(job.bias) ? 2 * row_bytes : 0);
  const ScratchPool::Lease memory(affine);
  const auto in_type = [&](const Elements& row, std::int64_t place) -> const Byte* {
    if (!needs_widening(row)) return address_of(row);
    Byte* const widened = memory.data() + place * row_bytes;
    context.engine.converter(row.dtype, type).run(address_of(row), widened, job.rows.length, false);
    return widened;
  };
  ScratchPool scratch_rows(job.context,
                           job.normalization == Normalization::softmax ? row_bytes : 0);
  run_kernel(context, job.rows, kernels_of(context.kernels, job.normalization)[slot(dtype)],
             {in_type(job.weight, 0), in_type(job.bias, 1), job.epsilon}, scratch_rows);
}

void run(const ComputeContext& context, const TopJob& job) {
  switch (compute_type_of(job.rows.input.dtype)) {
    case DType::f32: return find_top<float>(context, job);
    case DType::f64: return find_top<double>(context, job);
    case DType::i32: return find_top<std::int32_t>(context, job);
    default: return find_top<std::int64_t>(context, job);
  }
}

}  // namespace tenon::cpu
