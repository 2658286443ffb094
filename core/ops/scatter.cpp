// The ops that place or add values by index, into a copy of their input.
#include "ops/index_command.hpp"
#include "ops/indices.hpp"
#include "ops/prefix_steps.hpp"
#include "ops/promotion.hpp"
#include "support/errors.hpp"
#include "tenon/copy.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

using detail::Call;
using detail::fail;
using detail::IndexCommand;
using detail::IndexMode;
using detail::MaybeOwned;
using detail::Operands;
using detail::with_an_axis;

/// `indices` with each broadcast axis but `axis` cut to one element.
Tensor without_repeated_rows(Tensor indices, std::int64_t axis) {
  for (int other = 0; other < indices.rank(); ++other) {
    if (other != axis && indices.strides()[other] == 0) indices = indices.slice(other, 0, 1);
  }
  return indices;
}

/// For each of the sorted `keys`, its own position if it is the last of its value, and else the
/// last position of all.
Tensor ends_of_groups(const Tensor& keys, std::int64_t axis) {
  const std::int64_t last = keys.size(axis) - 1;
  Shape along = keys.shape();
  for (int each = 0; each < keys.rank(); ++each) along[each] = each == axis ? last : 1;
  Tensor ends = full_like(keys, last, DType::i64);
  fuse(
      {.out = ends.slice(axis, 0, last)},
      [&](const Value& key, const Value& next, const Value& own) {
        return where(key != next, own, last);
      },
      keys.slice(axis, 0, last), keys.slice(axis, 1, last + 1),
      arange(last, keys.device()).view(along));
  return ends;
}

/// The indices have the source's shape.
struct IndexAddCommand : detail::IndexedCommand<IndexAddCommand> {
  IndexAddCommand(Operands operands, IndexMode mode, const char* /*operation*/)
      : IndexedCommand(operands, mode) {}

  IndexAddJob job() const { return job_with<IndexAddJob>(); }

  /// Sorts the values by their index, and takes a running sum within each group, so no order of
  /// additions depends on timing. All writes to one place are then of the same value. It takes any
  /// dtypes, and a bad index is an error of `operation`.
  static void decompose(Operands operands, IndexMode mode, const char* operation) {
    const Call call(operation, operands, {});
    const Tensor& destination = *operands[0];
    const Tensor& source = *operands[2];
    const auto axis = static_cast<std::int64_t>(mode.axis);
    const DType type = compute_type_of(source.dtype());
    const auto gathered = [&](const Tensor& from, const Tensor& at) {
      Tensor result = detail::empty_result(at.shape(), from.dtype(), call.device());
      const Tensor* const read[] = {&result, &at, &from};
      call.run<IndexCommand>(read, IndexMode{mode.axis, true, false});
      return result;
    };
    const auto picked = [&](const Tensor& from, const Tensor& at) {
      return gathered(from, at.broadcast_to(source.shape())).to(type);
    };
    const TopK sorted = sort(without_repeated_rows(*operands[1], axis), axis);
    const Tensor sums = picked(source, sorted.indices);
    detail::for_each_prefix_step(axis, source.size(axis), [&](const detail::PrefixStep& step) {
      fuse(
          {.out = step.later(sums)},
          [](const Value& own, const Value& before, const Value& key, const Value& earlier_key) {
            return where(key == earlier_key, before + own, own);
          },
          step.later(sums), step.earlier(sums), step.later(sorted.values),
          step.earlier(sorted.values));
    });
    const Tensor ends = ends_of_groups(sorted.values, axis);
    const Tensor places = gathered(sorted.values, ends).broadcast_to(source.shape());
    const Tensor totals =
        (picked(destination, places) + picked(sums, ends)).to(destination.dtype());
    const Tensor* const written[] = {&destination, &places, &totals};
    call.run<IndexCommand>(written, mode);
  }
};

/// The job adds only compute types. Any other destination is widened, unless it is mostly
/// untouched. The source may be wide already.
void add_by_index(const Call& call, Operands operands, IndexMode mode) {
  const char* const operation = call.operation();
  const Tensor& destination = *operands[0];
  const DType type = compute_type_of(destination.dtype());
  if (type == destination.dtype()) return call.run<IndexAddCommand>(operands, mode, operation);
  if (destination.numel() / 64 > operands[2]->numel()) {
    return IndexAddCommand::decompose(operands, mode, operation);
  }
  const Tensor sums = destination.to(type);
  const Tensor values = operands[2]->to(type);
  const Tensor* const widened[] = {&sums, operands[1], &values};
  call.run<IndexAddCommand>(widened, mode, operation);
  copy(sums, destination);
}

/// `indices` has the shape of `source`.
Tensor scatter_into_copy(const Call& call, bool adds, const Tensor& input, std::size_t axis,
                         const Tensor& indices, const Tensor& source, const Tensor& out) {
  Tensor result =
      call.prepare(out, input.shape(), input.dtype(), {.any_layout = true, .in_place = true});
  const MaybeOwned at = detail::apart_from(result, indices);
  const MaybeOwned from = detail::apart_from(result, source);
  copy(input, result);
  const Tensor* const operands[] = {&result, at.get(), from.get()};
  const IndexMode mode{axis, true, true};
  if (at->numel() != 0) {
    adds ? add_by_index(call, operands, mode) : call.run<IndexCommand>(operands, mode);
  }
  return Call::deliver(std::move(result), out);
}

Tensor scatter_elements(bool adds, const Tensor& input, std::int64_t axis, const Tensor& indices,
                        const Tensor& source, const OpOptions& options) {
  const char* const operation = adds ? "scatter_add" : "scatter";
  const Tensor* const inputs[] = {&input, &indices, &source};
  const Call call(operation, inputs, options.stream);
  if (input.rank() == 0 || indices.rank() == 0 || source.rank() == 0) {
    return detail::write_with_an_axis(
        call, options.out, input.shape(), input.dtype(), [&](const Tensor& out) {
          scatter_elements(adds, with_an_axis(input), axis, with_an_axis(indices),
                           with_an_axis(source), {.out = out});
        });
  }
  if (adds) detail::require_computable(operation, input.dtype());
  const std::size_t along = detail::check_indices(operation, input.state(), axis, indices.state());
  detail::require_within(operation, indices.state(), input.state(), along);
  detail::require_within(operation, indices.state(), source.state(), std::nullopt);
  if (source.dtype() != input.dtype()) {
    fail("{}: the source is {}, and must have the dtype of {}", operation, source.state().text(),
         input.state().text());
  }
  MaybeOwned used = source;
  for (int each = 0; each < source.rank(); ++each) {
    if (source.size(each) != indices.size(each)) used = used->slice(each, 0, indices.size(each));
  }
  return scatter_into_copy(call, adds, input, along, indices, *used, options.out);
}

}  // namespace

Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices, const Tensor& source,
               const OpOptions& options) {
  return scatter_elements(false, input, axis, indices, source, options);
}

Tensor scatter(const Tensor& input, std::int64_t axis, const Tensor& indices, Scalar value,
               const OpOptions& options) {
  const StreamScope scope(options.stream);
  const Tensor one =
      full({}, value.checked_to(input.dtype(), "scatter"), input.dtype(), input.device());
  return scatter(input, axis, indices, one.broadcast_to(indices.shape()), options);
}

Tensor scatter_add(const Tensor& input, std::int64_t axis, const Tensor& indices,
                   const Tensor& source, const OpOptions& options) {
  return scatter_elements(true, input, axis, indices, source, options);
}

Tensor index_add(const Tensor& input, std::int64_t axis, const Tensor& indices,
                 const Tensor& source, const IndexAddOptions& options) {
  constexpr const char* operation = "index_add";
  const Tensor* const inputs[] = {&input, &indices, &source};
  const Call call(operation, inputs, options.stream);
  if (input.rank() == 0 || source.rank() == 0) {
    return detail::write_with_an_axis(
        call, options.out, input.shape(), input.dtype(), [&](const Tensor& out) {
          index_add(with_an_axis(input), axis, indices, with_an_axis(source), {options.alpha, out});
        });
  }
  detail::require_computable(operation, input.dtype());
  const std::size_t along = detail::check_indices(operation, input.state(), axis, indices.state());
  if (indices.rank() > 1) {
    fail("{}: the indices are {}, and must have one axis", operation, indices.state().text());
  }
  detail::require_slices(operation, source.state(), input.state(), along, indices.state());
  if (detail::category_of(options.alpha.dtype()) > detail::category_of(input.dtype()) &&
      !is_integer(options.alpha.dtype())) {
    fail("{}: an alpha of {} cannot multiply {}", operation, name_of(options.alpha.dtype()),
         source.state().text());
  }
  // A narrow float is rounded once, after the sum.
  const DType type = is_floating(source.dtype()) ? compute_type_of(source.dtype()) : source.dtype();
  const auto scale = [&](const Value& each) { return (each.to(type) * options.alpha).to(type); };
  const Tensor scaled = options.alpha.to<double>() == 1 ? source : fuse(scale, source);
  Shape column = source.shape();
  for (std::size_t each = 0; each < column.size(); ++each) {
    if (each != along) column[each] = 1;
  }
  return scatter_into_copy(call, true, input, along,
                           indices.view(column).broadcast_to(source.shape()), scaled, options.out);
}

Tensor one_hot(const Tensor& indices, std::int64_t num_classes, const OpOptions& options) {
  constexpr const char* operation = "one_hot";
  const Tensor* const inputs[] = {&indices};
  const Call call(operation, inputs, options.stream);
  detail::require_index_dtype(operation, indices.state());
  if (num_classes == -1 && indices.numel() != 0) {
    const auto largest = max(indices).item<std::int64_t>();
    num_classes = std::clamp<std::int64_t>(largest, 0, std::int64_t{1} << 62) + 1;
  }
  if (num_classes <= 0) {
    fail("{}: {} needs a positive number of classes, and got {}", operation, indices.state().text(),
         num_classes);
  }
  Shape shape = indices.shape();
  shape.push_back(num_classes);
  Tensor result =
      call.prepare(options.out, shape, DType::i64, {.any_layout = true, .any_dtype = true});
  fill(result, 0);
  const Tensor at = indices.unsqueeze(-1);
  const Tensor one = ones({}, result.dtype(), call.device()).broadcast_to(at.shape());
  const Tensor* const operands[] = {&result, &at, &one};
  if (at.numel() != 0) call.run<IndexCommand>(operands, IndexMode{shape.size() - 1, true, true});
  return Call::deliver(std::move(result), options.out);
}

}  // namespace tenon
