// The handle and its views.
#include <algorithm>
#include <limits>
#include <ostream>
#include <utility>

#include "quantized/checks.hpp"
#include "support/text.hpp"

namespace tenon {

using detail::fail;

QuantFormat parse_quant_format(std::string_view name) {
  const std::string lower = detail::lower_case(name);
  std::string known;
  for (int value = 0; value < quant_format_count; ++value) {
    const auto format = static_cast<QuantFormat>(value);
    if (name_of(format) == lower) return format;
    known.append(" ").append(name_of(format));
  }
  fail("unknown quantised format {}; expected one of:{}", quote(name), known);
}

QuantizedTensor::QuantizedTensor(QuantFormat format, Tensor bytes)
    : format_(format), bytes_(std::move(bytes)) {
  detail::require_known("QuantizedTensor", format);
  const detail::TensorState& state = bytes_.state();
  if (state.dtype != DType::u8 || state.rank() == 0 ||
      state.shape.back() % block_bytes_of(format) != 0) {
    fail("QuantizedTensor: the bytes are {}, and {} needs u8 with rows that are a multiple of {}",
         state.text(), name_of(format), block_bytes_of(format));
  }
  if (state.numel != 0 && state.strides.back() != 1) {
    fail("QuantizedTensor: the rows of {} with strides {} have gaps; call `contiguous` first",
         state.text(), to_string(state.strides));
  }
  // A byte holds fewer than four elements.
  if (std::max(state.numel, state.shape.back()) > std::numeric_limits<std::int64_t>::max() / 4) {
    fail<std::overflow_error>("QuantizedTensor: {} has too many blocks", state.text());
  }
}

Shape QuantizedTensor::shape() const {
  Shape shape = bytes_.shape();
  shape[shape.size() - 1] = shape.back() / block_bytes_of(format_) * block_elements_of(format_);
  return shape;
}

std::int64_t QuantizedTensor::size(std::int64_t axis) const {
  return shape()[detail::axis_of("size", *this, axis)];
}

QuantizedTensor QuantizedTensor::slice(std::int64_t axis, std::int64_t start, std::int64_t stop,
                                       std::int64_t step) const {
  if (detail::axis_of("slice", *this, axis) != rank() - 1) {
    return {format_, bytes_.slice(axis, start, stop, step)};
  }
  const std::int64_t extent = size(-1);
  const auto byte_at = [&](std::int64_t bound) {
    const auto element = std::clamp<std::int64_t>(bound < 0 ? bound + extent : bound, 0, extent);
    if (step != 1 || element % block_elements_of(format_) != 0) {
      fail("slice: {}:{}:{} cuts the blocks of {}, which have {} elements", start, stop, step,
           to_string(*this), block_elements_of(format_));
    }
    return row_bytes_of(format_, element);
  };
  return {format_, bytes_.slice(-1, byte_at(start), byte_at(stop))};
}

QuantizedTensor QuantizedTensor::select(std::int64_t axis, std::int64_t index) const {
  const int along = detail::leading_axis_of("select", *this, axis);
  if (index < -size(along) || index >= size(along)) {
    fail("select: index {} is out of range for axis {} of {}", index, along, to_string(*this));
  }
  return {format_, bytes_.select(along, index)};
}

QuantizedTensor QuantizedTensor::unsqueeze(std::int64_t axis) const {
  if (axis == -1 || axis == rank()) {
    fail("unsqueeze: the blocks of {} must stay along its last axis", to_string(*this));
  }
  return {format_, bytes_.unsqueeze(axis)};
}

std::string to_string(const QuantizedTensor& tensor) {
  if (!tensor.defined()) return "undefined";
  return fmt::format("{}{}", name_of(tensor.format()), to_string(tensor.shape()));
}

std::ostream& operator<<(std::ostream& out, const QuantizedTensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace tenon
