#include "read/derived.hpp"

#include <algorithm>

#include "errors.hpp"
#include "formats/gguf_types.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"

namespace tenon::io {
namespace {

/// As floats, these stay in the cache from one step to the next. They are whole blocks.
constexpr std::int64_t max_step_values = host_chunk_bytes / sizeof(float);

std::int64_t blocks_in(std::int64_t extent, std::int64_t block) {
  return (extent + block - 1) / block;
}

}  // namespace

const Record& DerivedRecords::add(Derivation derivation, Encoding encoding) {
  const Record& source = *derivation.source;
  Derived& added =
      derived_.emplace_back(Derived{std::move(derivation), std::move(encoding), source});
  const std::int64_t count = Shape(source.shape).numel();
  const std::optional<QuantFormat> format = added.encoding.format;
  added.record.bytes = format ? row_bytes_of(*format, count) : storage_bytes(DType::f32, count);
  added.record.encoding = &added.encoding;
  added.record.derivation = &added.derivation;
  return added.record;
}

const Record& DerivedRecords::dequantized(Derivation derivation) {
  return add(std::move(derivation), {"F32", DType::f32});
}

const Record& DerivedRecords::quantized(const Record& source, QuantFormat format) {
  return add({.source = &source, .zeros = std::make_shared<ZeroCount>()},
             gguf_type(gguf_type_of(format)).encoding);
}

void Deriver::read(const Record& record, std::uint64_t offset, std::span<std::byte> destination) {
  const std::optional<QuantFormat> target = record.encoding->format;
  const std::optional<QuantFormat> format =
      target ? target : record.derivation->source->encoding->format;
  const std::int64_t block_values = format ? block_elements_of(*format) : 1;
  const std::int64_t block_bytes = target ? block_bytes_of(*target) : block_values * 4;
  while (!destination.empty()) {
    const auto first = static_cast<std::int64_t>(offset / block_bytes) * block_values;
    const auto skipped = static_cast<std::int64_t>(offset % block_bytes);
    const std::int64_t count = std::min(
        max_step_values, blocks_in(skipped + std::ssize(destination), block_bytes) * block_values);
    const std::span<const std::byte> bytes =
        (target ? quantize(record, first, count) : dequantize(record, first, count))
            .subspan(skipped);
    const std::size_t taken = std::min(bytes.size(), destination.size());
    std::copy_n(bytes.data(), taken, destination.data());
    destination = destination.subspan(taken);
    offset += taken;
  }
}

/// Of the record's storage dtype, and valid until the next call.
Tensor Deriver::read_values(Reader& reader, const Record& record, std::int64_t first,
                            std::int64_t count) {
  const Chunk chunk{0, first, count};
  const std::span<std::byte> bytes = stored_.get(chunk.bytes(record.storage_dtype()));
  reader.read_row_major(record, chunk, bytes);
  return wrap(bytes.data(), {count}, record.storage_dtype());
}

std::span<const std::byte> Deriver::quantize(const Record& record, std::int64_t first,
                                             std::int64_t count) {
  const Tensor values = read_values(sources_, *record.derivation->source, first, count);
  const std::string& label = catalog_.files[record.file].label();
  try {
    blocks_ = tenon::quantize(values, record.encoding->format.value());
  } catch (const std::invalid_argument& error) {
    fail<std::invalid_argument>(label, "tensor {}: {}", quote(record.name), error.what());
  } catch (const std::overflow_error& error) {
    fail<std::overflow_error>(label, "tensor {}: {}", quote(record.name), error.what());
  }
  refuse_wipe_out(record, values);
  return blocks_.bytes().bytes();
}

/// `blocks_` were made from `values`.
void Deriver::refuse_wipe_out(const Record& record, const Tensor& values) const {
  const auto has_nonzero = [](const Tensor& tensor) {
    return std::ranges::any_of(tensor.to_vector<double>(), [](double each) { return each != 0; });
  };
  // In an ordinary tensor, the first block settles it.
  const QuantizedTensor first = blocks_.slice(0, 0, block_elements_of(blocks_.format()));
  if (has_nonzero(first.dequantize()) || has_nonzero(blocks_.dequantize())) return;
  ZeroCount& zeros = *record.derivation->zeros;
  if (has_nonzero(values)) zeros.loses_a_value = true;
  if ((zeros.values += values.numel()) == Shape(record.shape).numel() && zeros.loses_a_value) {
    fail<std::range_error>(catalog_.files[record.file].label(),
                           "tensor {} would be wiped out: all its values round to zero in {}",
                           quote(record.name), name_of(blocks_.format()));
  }
}

std::span<const std::byte> Deriver::dequantize(const Record& record, std::int64_t first,
                                               std::int64_t count) {
  const Record& source = *record.derivation->source;
  const Tensor values = wrap(floats_.get(count * sizeof(float)).data(), {count}, DType::f32);
  if (const std::optional<QuantFormat> format = source.encoding->format) {
    const Tensor bytes =
        read_values(sources_, source, row_bytes_of(*format, first), row_bytes_of(*format, count));
    QuantizedTensor(*format, bytes).dequantize(DType::f32, {.out = values});
  } else {
    copy(read_values(sources_, source, first, count), values);
    apply_scales(*record.derivation, first, values.span<float>());
  }
  return values.bytes();
}

void Deriver::apply_scales(const Derivation& derivation, std::int64_t first,
                           std::span<float> values) {
  const std::span<const std::int64_t> shape = derivation.source->shape;
  const Shape& block = derivation.block;
  const std::int64_t columns = shape.empty() ? 1 : shape.back();
  const std::int64_t block_columns = shape.empty() ? 1 : block[shape.size() - 1];
  const std::int64_t scales_per_row = blocks_in(columns, block_columns);
  const auto first_scale_of = [&](std::int64_t row) {
    std::int64_t position = 0;
    std::int64_t stride = scales_per_row;
    for (auto axis = std::ssize(shape) - 2; axis >= 0; row /= shape[axis--]) {
      position += row % shape[axis] / block[axis] * stride;
      stride *= blocks_in(shape[axis], block[axis]);
    }
    return position;
  };

  std::vector<float> scales;
  std::int64_t loaded = -1;
  while (!values.empty()) {
    if (const std::int64_t wanted = first_scale_of(first / columns); wanted != loaded) {
      const Tensor row = read_values(scales_, *derivation.scale, wanted, scales_per_row);
      scales = (row.dtype() == DType::u8 ? row.bitcast(DType::f8_e8m0) : row).to_vector<float>();
      loaded = wanted;
    }
    for (std::int64_t column = first % columns; column < columns && !values.empty();) {
      const auto count = std::min<std::int64_t>(
          {block_columns - column % block_columns, columns - column, std::ssize(values)});
      const float scale = scales[column / block_columns];
      for (float& value : values.first(count)) value *= scale;
      values = values.subspan(count);
      column += count;
      first += count;
    }
  }
}

}  // namespace tenon::io
