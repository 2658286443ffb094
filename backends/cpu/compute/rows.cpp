// The jobs that take whole rows, which the threads share.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "compute/jobs.hpp"
#include "compute/sort.hpp"

namespace tenon::cpu {
namespace {

/// `passes` is the cost of an element, in copies of an f32.
Cost cost_of(const Rows& rows, std::int64_t passes) {
  constexpr std::int64_t nanoseconds_per_row = 15;
  return rows.count * (nanoseconds_per_row + nanoseconds_to_move(8 * passes * rows.length));
}

const DTypeTable<RowsKernel>& kernels_of(const ComputeKernels& kernels,
                                         Normalization normalization) {
  switch (normalization) {
    case Normalization::softmax: return kernels.softmax;
    case Normalization::log_softmax: return kernels.log_softmax;
    case Normalization::layer_norm: return kernels.layer_norm;
    case Normalization::rms_norm: break;
  }
  return kernels.rms_norm;
}

/// For a scan or a normalization.
class RowsPlan {
 public:
  RowsPlan(const ComputeContext& context, const ScanJob& job)
      : RowsPlan(context, job.context, job.rows, context.kernels.scan) {}

  RowsPlan(const ComputeContext& context, const NormalizeJob& job)
      : RowsPlan(context, job.context, job.rows, kernels_of(context.kernels, job.normalization)) {
    const DType type = compute_type_of(job.rows.input.dtype);
    row_bytes_ = round_up_to_lines(job.rows.length * size_of(type));
    needs_scratch_ = job.normalization == Normalization::softmax;
    epsilon_ = job.epsilon;
    for (int i = 0; i < 2; ++i) {
      const Elements& row = i == 0 ? job.weight : job.bias;
      if (row.memory == nullptr) continue;
      affine_[i] = address_of(row);
      if (row.dtype != type) wideners_[i] = &context.engine.converter(row.dtype, type);
    }
  }

  void run() const {
    if (wideners_[0] == nullptr && wideners_[1] == nullptr) return run_with(affine_[0], affine_[1]);
    ScratchPool pool(job_context_, 2 * row_bytes_);
    const ScratchPool::Lease memory(pool);
    const auto widened = [&](int i) -> const Byte* {
      if (wideners_[i] == nullptr) return affine_[i];
      wideners_[i]->run(affine_[i], memory.data() + i * row_bytes_, length_, false);
      return memory.data() + i * row_bytes_;
    };
    run_with(widened(0), widened(1));
  }

 private:
  RowsPlan(const ComputeContext& context, const JobContext& job_context, const Rows& rows,
           const DTypeTable<RowsKernel>& kernels)
      : context_(context),
        job_context_(job_context),
        kernel_(kernels[slot(rows.input.dtype)]),
        cost_(cost_of(rows, 2)),
        count_(rows.count),
        length_(rows.length),
        in_(address_of(rows.input)),
        out_(address_of(rows.output)),
        in_stride_(rows.input.strides[0] * size_of(rows.input.dtype)),
        out_stride_(length_ * size_of(rows.input.dtype)) {
    const auto ends = reinterpret_cast<std::uintptr_t>(out_) | (count_ > 1 ? out_stride_ : 0);
    streams_ = context.should_stream(2 * count_ * out_stride_) && ends % cache_line == 0;
  }

  void run_with(const Byte* weight, const Byte* bias) const {
    if (row_bytes_ <= cache_line && !cost_.is_worth_sharing()) {
      alignas(cache_line) Byte scratch[cache_line];
      return kernel_(
          {in_, in_stride_, out_, count_, length_, false, weight, bias, scratch, epsilon_});
    }
    ScratchPool buffers(job_context_, needs_scratch_ ? row_bytes_ : 0);
    context_.parallel_for(count_, cost_, [&, weight, bias](std::int64_t begin, std::int64_t end) {
      const ScratchPool::Lease scratch(buffers);
      kernel_({in_ + begin * in_stride_, in_stride_, out_ + begin * out_stride_, end - begin,
               length_, streams_, weight, bias, scratch.data(), epsilon_});
      if (streams_) finish_streaming();
    });
  }

  const ComputeContext& context_;
  const JobContext& job_context_;
  RowsKernel kernel_;
  Cost cost_;
  std::int64_t count_;
  std::int64_t length_;
  const Byte* in_;
  Byte* out_;
  std::int64_t in_stride_;
  std::int64_t out_stride_;
  bool streams_;
  bool needs_scratch_ = false;
  std::int64_t row_bytes_ = 0;  ///< In the compute type.
  double epsilon_ = 0;
  // Of the weight and the bias.
  const Byte* affine_[2] = {};
  const Converter* wideners_[2] = {};
};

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
  context.parallel_for(job.rows.count, cost_of(job.rows, 4),
                       [&](std::int64_t begin, std::int64_t end) {
                         const ScratchPool::Lease memory(buffers);
                         TopFinder<T> finder(context, job, memory.data());
                         for (std::int64_t row = begin; row < end; ++row) finder.find(row);
                       });
}

}  // namespace

void run(const ComputeContext& context, const ScanJob& job) { RowsPlan(context, job).run(); }
void run(const ComputeContext& context, const NormalizeJob& job) { RowsPlan(context, job).run(); }
void record(Recording& recording, const NormalizeJob& job) { recording.add<RowsPlan>(job); }

void run(const ComputeContext& context, const TopJob& job) {
  if (should_sort(job)) return sort_rows(context, job);
  switch (compute_type_of(job.rows.input.dtype)) {
    case DType::f32: return find_top<float>(context, job);
    case DType::f64: return find_top<double>(context, job);
    case DType::i32: return find_top<std::int32_t>(context, job);
    default: return find_top<std::int64_t>(context, job);
  }
}

}  // namespace tenon::cpu
