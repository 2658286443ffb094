#include "compute/product_group.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t max_group_rows = 4;
constexpr std::size_t max_group_size = ReadAhead::max_spans;

/// Reading less takes about as long as planning a slice.
constexpr std::int64_t min_weight_bytes = 16 << 10;

/// Slices are whole panels of every kernel, and whole cache lines of an f32 output.
constexpr std::int64_t slice_columns = 16;

/// The addresses that an operand spans. An absent one spans none.
Range addresses_of(const Matrix& matrix, std::int64_t rows, std::int64_t columns) {
  if (matrix.address == nullptr) return {0, 0};
  const std::int64_t size = size_of(matrix.dtype);
  const auto first = reinterpret_cast<std::intptr_t>(matrix.address);
  Range range{first, first + size};
  for (const std::int64_t reach :
       {(rows - 1) * matrix.row_stride, (columns - 1) * matrix.column_stride}) {
    (reach < 0 ? range.begin : range.end) += reach * size;
  }
  return range;
}

std::span<const Byte> bytes_of(Range addresses) {
  return {std::bit_cast<const Byte*>(addresses.begin), static_cast<std::size_t>(addresses.size())};
}

struct Member {
  /// Whether it writes memory that `other` uses.
  bool disturbs(const Member& other) const {
    const auto is_written = [&](Range each) {
      return each.begin < output.end && output.begin < each.end;
    };
    return is_written(other.output) || std::ranges::any_of(other.inputs, is_written);
  }

  /// Those of the columns, unless they have gaps.
  std::span<const Byte> weights_of(Range some) const {
    if (weights == nullptr) return {};
    return {weights + some.begin * column_bytes, weights + some.end * column_bytes};
  }

  const void* job;
  void (*run_slice)(const ComputeContext& context, const void* job, Range columns,
                    std::int64_t prefetched);
  const Byte* weights;  ///< Null if they have gaps.
  std::int64_t columns;
  std::int64_t column_bytes;
  std::array<Range, 3> inputs;
  Range output;
};

class ProductGroup {
 public:
  ProductGroup(const ComputeContext& context, ReadAhead* ahead, const Member& first)
      : serial_(context), ahead_(*ahead) {
    serial_.is_serial = true;
    add(first);
  }

  /// A longer job needs work stealing, and is slowed little by its handoff.
  static bool is_short(const Tuning& tuning, std::int64_t bytes) {
    return !Schedule::of(tuning, bytes, cost_of(bytes)).is_dynamic;
  }

  bool try_add(const Member& next) {
    const std::int64_t bytes = bytes_ + next.columns * next.column_bytes;
    const auto conflicts = [&](const Member& each) {
      return each.disturbs(next) || next.disturbs(each);
    };
    if (size_ == max_group_size || !is_short(serial_.tuning, bytes) ||
        std::ranges::any_of(members(), conflicts)) {
      return false;
    }
    add(next);
    return true;
  }

  void precede(const ProductGroup& next) { next_ = &next; }

  void run() {
    ahead_.advance(ReadAhead::max_bytes_in_flight);
    serial_.threads.for_each_part(
        parts_, cost_of(bytes_), ahead_,
        [this](std::int64_t part, ReadAhead& ahead) { run_part(part, ahead); });
    if (next_ != nullptr) rebalance(ahead_.has_advanced());
  }

 private:
  /// With the strides that follow it.
  static constexpr std::int64_t job_bytes =
      std::max(sizeof(MatmulJob), sizeof(QuantizedLinearJob)) + cache_line;

  static Cost cost_of(std::int64_t bytes) { return bytes / Tuning::memory_bytes_per_nanosecond; }
  std::span<const Member> members() const { return {members_.data(), size_}; }

  void add(const Member& member) {
    members_[size_++] = member;
    bytes_ += member.columns * member.column_bytes;
    parts_ = threads_for(serial_.tuning, cost_of(bytes_));
    first_part_bytes_ = bytes_ / parts_;
  }

  /// The workers start later than the caller, and have prefetched while it ran the steps between
  /// two groups. So its share is found by trial, from one replay to the next.
  void rebalance(bool has_waited) {
    const std::int64_t even = bytes_ / parts_;
    first_part_bytes_ =
        std::clamp(first_part_bytes_ + (has_waited ? even : -even) / 64, even / 2, even * 3 / 2);
  }

  /// Calls `visit(member, columns)` for what a part has of each member.
  void for_each_slice(std::int64_t part, const auto& visit) const {
    const auto start_of = [&](std::int64_t each) {
      if (each == 0 || each == parts_) return each == 0 ? 0 : bytes_;
      return first_part_bytes_ + (bytes_ - first_part_bytes_) * (each - 1) / (parts_ - 1);
    };
    Range bytes{start_of(part), start_of(part + 1)};
    for (const Member& each : members()) {
      const std::int64_t size = each.columns * each.column_bytes;
      const auto column_at = [&](std::int64_t byte) -> std::int64_t {
        if (byte <= 0 || byte >= size) return byte <= 0 ? 0 : each.columns;
        return std::min((byte / each.column_bytes + slice_columns / 2) & -slice_columns,
                        each.columns);
      };
      const Range columns{column_at(bytes.begin), column_at(bytes.end)};
      if (columns.size() != 0) visit(each, columns);
      bytes = {bytes.begin - size, bytes.end - size};
    }
  }

  void run_part(std::int64_t part, ReadAhead& ahead) const {
    // The weights push the plans out of the caches from one replay to the next.
    if (next_ != nullptr) prefetch_range(next_, sizeof *next_);
    // These arrive while the slice is planned, and its input is rounded.
    ahead.advance(ReadAhead::max_bytes_in_flight);
    for_each_slice(part, [&](const Member& each, Range columns) {
      each.run_slice(serial_, each.job, columns,
                     ahead.fetched_from(each.weights_of(columns).data()));
    });
    if (next_ == nullptr || part >= next_->parts_) return ahead.reset(0);
    ahead.reset(serial_.tuning.l2_bytes / 4, bytes_of(next_->members_[0].inputs[0]));
    next_->for_each_slice(part, [&](const Member& each, Range columns) {
      prefetch_range(each.job, job_bytes);
      ahead.add(each.weights_of(columns));
    });
  }

  ComputeContext serial_;
  ReadAhead& ahead_;
  const ProductGroup* next_ = nullptr;
  std::int64_t bytes_ = 0;
  std::int64_t parts_ = 1;
  std::int64_t first_part_bytes_ = 0;
  std::size_t size_ = 0;
  std::array<Member, max_group_size> members_{};
};

bool try_record(Recording& recording, const Member& member) {
  const std::int64_t bytes = member.columns * member.column_bytes;
  if (bytes < min_weight_bytes || !ProductGroup::is_short(recording.context().tuning, bytes))
    return false;
  auto* const latest = recording.latest<ProductGroup>();
  if (latest != nullptr && recording.ends_with(latest) && latest->try_add(member)) return true;
  recording.add<ProductGroup>(&recording.read_ahead(), member);
  if (latest != nullptr) latest->precede(*recording.latest<ProductGroup>());
  return true;
}

void run_dense_slice(const ComputeContext& context, const void* whole, Range columns,
                     std::int64_t /*prefetched*/) {
  MatmulJob job = *static_cast<const MatmulJob*>(whole);
  job.columns = columns.size();
  for (Matrices* const each : {&job.right, &job.bias, &job.output}) {
    each->elements.offset += columns.begin * each->column_stride;
  }
  run(context, job);
}

void run_quantized_slice(const ComputeContext& context, const void* whole, Range columns,
                         std::int64_t prefetched) {
  QuantizedLinearJob job = *static_cast<const QuantizedLinearJob*>(whole);
  job.weight.rows = columns.size();
  job.weight.offset += columns.begin * job.weight.row_stride;
  job.bias.offset += columns.begin;
  job.output.offset += columns.begin;
  run(context, job, prefetched);
}

}  // namespace

bool try_record_in_group(Recording& recording, const MatmulJob& job) {
  // With any other right side, the number of columns sets the order of the additions.
  if (job.rows > max_group_rows || count_of(job.batch) != 1 || job.right.row_stride != 1 ||
      job.depth == 1) {
    return false;
  }
  const auto addresses = [](const Matrices& each, std::int64_t rows, std::int64_t columns) {
    Byte* const first = each.elements.memory != nullptr ? address_of(each.elements) : nullptr;
    return addresses_of({each.elements.dtype, first, each.row_stride, each.column_stride}, rows,
                        columns);
  };
  return try_record(
      recording,
      {&job,
       run_dense_slice,
       job.right.column_stride == job.depth ? address_of(job.right.elements) : nullptr,
       job.columns,
       job.depth * size_of(job.right.elements.dtype),
       {addresses(job.left, job.rows, job.depth), addresses(job.right, job.depth, job.columns),
        addresses(job.bias, job.rows, job.columns)},
       addresses(job.output, job.rows, job.columns)});
}

bool try_record_in_group(Recording& recording, const QuantizedLinearJob& job) {
  if (job.rows > max_group_rows || job.experts != 1) return false;
  const QuantizedMatrix& weight = job.weight;
  const std::int64_t row_bytes = row_bytes_of(weight.format, weight.columns);
  const auto addresses = [&](const Elements& each, std::int64_t columns) {
    return addresses_of({each.dtype, address_of(each), each.strides[1]}, job.rows, columns);
  };
  const Matrix blocks{DType::u8, static_cast<Byte*>(weight.memory) + weight.offset,
                      weight.row_stride};
  const Matrix bias{job.bias.dtype, job.bias.memory != nullptr ? address_of(job.bias) : nullptr, 0};
  return try_record(recording, {&job,
                                run_quantized_slice,
                                weight.row_stride == row_bytes ? blocks.address : nullptr,
                                weight.rows,
                                row_bytes,
                                {addresses(job.input, weight.columns),
                                 addresses_of(blocks, weight.rows, row_bytes),
                                 addresses_of(bias, 1, weight.rows)},
                                addresses(job.output, weight.rows)});
}

}  // namespace tenon::cpu
