#include "compute/product_group.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "compute/grid.hpp"
#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

constexpr std::int64_t max_group_rows = 4;
constexpr std::size_t max_group_size = 4;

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

struct Member {
  /// Whether it writes memory that `other` uses.
  bool disturbs(const Member& other) const {
    const auto is_written = [&](Range each) {
      return each.begin < output.end && output.begin < each.end;
    };
    return is_written(other.output) || std::ranges::any_of(other.inputs, is_written);
  }

  const void* job;
  void (*run_slice)(const ComputeContext& context, const void* job, Range columns);
  std::int64_t columns;
  std::int64_t column_bytes;
  std::array<Range, 3> inputs;
  Range output;
};

class ProductGroup {
 public:
  ProductGroup(const ComputeContext& context, const Member& first)
      : serial_(context), bytes_(first.columns * first.column_bytes), members_{first} {
    serial_.is_serial = true;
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
    members_[size_++] = next;
    bytes_ = bytes;
    return true;
  }

  void run() const {
    serial_.threads.parallel_for(
        bytes_, cost_of(bytes_), [this](std::int64_t begin, std::int64_t end) {
          for (const Member& each : members()) {
            const auto column_at = [&](std::int64_t byte) {
              if (byte >= each.columns * each.column_bytes) return each.columns;
              const std::int64_t nearest = byte / each.column_bytes + slice_columns / 2;
              return std::clamp<std::int64_t>(nearest & -slice_columns, 0, each.columns);
            };
            const Range columns{column_at(begin), column_at(end)};
            if (columns.size() != 0) each.run_slice(serial_, each.job, columns);
            begin -= each.columns * each.column_bytes;
            end -= each.columns * each.column_bytes;
          }
        });
  }

 private:
  static Cost cost_of(std::int64_t bytes) { return bytes / Tuning::memory_bytes_per_nanosecond; }
  std::span<const Member> members() const { return {members_.data(), size_}; }

  ComputeContext serial_;
  std::int64_t bytes_;
  std::size_t size_ = 1;
  std::array<Member, max_group_size> members_;
};

bool try_record(Recording& recording, const Member& member) {
  const std::int64_t bytes = member.columns * member.column_bytes;
  if (bytes < min_weight_bytes || !ProductGroup::is_short(recording.context().tuning, bytes))
    return false;
  auto* const group = recording.last<ProductGroup>();
  if (group == nullptr || !group->try_add(member)) recording.add<ProductGroup>(member);
  return true;
}

void run_dense_slice(const ComputeContext& context, const void* whole, Range columns) {
  MatmulJob job = *static_cast<const MatmulJob*>(whole);
  job.columns = columns.size();
  for (Matrices* const each : {&job.right, &job.bias, &job.output}) {
    each->elements.offset += columns.begin * each->column_stride;
  }
  run(context, job);
}

void run_quantized_slice(const ComputeContext& context, const void* whole, Range columns) {
  QuantizedLinearJob job = *static_cast<const QuantizedLinearJob*>(whole);
  job.weight.rows = columns.size();
  job.weight.offset += columns.begin * job.weight.row_stride;
  job.bias.offset += columns.begin;
  job.output.offset += columns.begin;
  run(context, job);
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
  return try_record(recording, {&job,
                                run_dense_slice,
                                job.columns,
                                job.depth * size_of(job.right.elements.dtype),
                                {addresses(job.left, job.rows, job.depth),
                                 addresses(job.right, job.depth, job.columns),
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
                                weight.rows,
                                row_bytes,
                                {addresses(job.input, weight.columns),
                                 addresses_of(blocks, weight.rows, row_bytes),
                                 addresses_of(bias, 1, weight.rows)},
                                addresses(job.output, weight.rows)});
}

}  // namespace tenon::cpu
