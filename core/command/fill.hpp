#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "command/copy.hpp"
#include "storage/location.hpp"
#include "tenon/plugin/loop_nest.hpp"
#include "tenon/scalar.hpp"

namespace tenon::detail {

struct FillCommand {
  /// `number` has the dtype of `place`, and `shape` is not empty.
  FillCommand(std::span<const std::int64_t> shape, const Location& place,
              const std::int64_t* strides, Scalar number)
      : destination(place), value{number.bits(), number.imaginary_bits()} {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      axes.add(shape[axis], [&](int /*operand*/) { return strides[axis]; });
    }
    axes.sort();
    axes.merge();
    destination.offset += axes.offsets[0];
    if (is_packed(place.dtype)) value[0] *= 0x11;
    if (place.dtype == DType::c64) value[0] |= std::exchange(value[1], 0) << 32;
  }

  std::span<const std::int64_t> shape() const {
    return {axes.extents, static_cast<std::size_t>(axes.rank)};
  }
  const std::int64_t* strides() const { return axes.strides[0]; }
  bool writes_whole_bytes() const {
    return detail::writes_whole_bytes(destination, shape(), strides());
  }

  void for_each_operand(auto visit) const { visit(*destination.storage, Access::write); }

  Work work() const { return {distinct_bytes(destination.dtype, shape(), strides())}; }

  Status run(DeviceState& device, const JobContext& context, Message* message) const {
    if (!writes_whole_bytes()) return Status::declined;
    FillJob job{.shape = axes.shape(),
                .destination = destination.elements(strides()),
                .stream = context.stream};
    std::memcpy(job.value, value, sizeof value);
    return device.transfer.fill(&job, message);
  }

  Location destination;
  // NOLINTNEXTLINE(modernize-use-default-member-init): it has no default.
  std::uint64_t value[2];  ///< As `FillJob::value`.
  plugin::LoopNest<1> axes;
};

}  // namespace tenon::detail
