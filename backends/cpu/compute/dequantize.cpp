// Decodes a piece of a row at a time, and converts it to its place.
#include <algorithm>

#include "compute/checked_index.hpp"
#include "compute/jobs.hpp"
#include "simd/quant_kernels.hpp"

namespace tenon::cpu {
namespace {

/// A block for each lane of the decoder. As f32, it stays in the first-level cache.
constexpr std::int64_t piece_elements = 4096;

std::int64_t source_row(const DequantizeJob& job, std::int64_t row) {
  if (job.indices.memory == nullptr) return row;
  const Byte* const index = address_of(job.indices, row);
  return job.indices.dtype == DType::i32 ? checked_index<std::int32_t>(index, job.input.rows)
                                         : checked_index<std::int64_t>(index, job.input.rows);
}

}  // namespace

void run(const ComputeContext& context, const DequantizeJob& job) {
  const QuantizedMatrix& input = job.input;
  const DecodeKernel decode = context.quant.formats[static_cast<int>(input.format)].decode;
  const Converter& converter = context.engine.converter(DType::f32, job.output.dtype);
  const std::int64_t count = job.rows * input.columns;
  const bool is_one_row = job.indices.memory == nullptr &&
                          input.row_stride == row_bytes_of(input.format, input.columns);
  const std::int64_t columns = is_one_row ? count : input.columns;
  const std::int64_t pieces = divide_up(columns, piece_elements);
  const bool stream = context.should_stream(count * size_of(job.output.dtype));
  const bool is_direct =
      job.output.dtype == DType::f32 &&
      (!stream || reinterpret_cast<std::uintptr_t>(address_of(job.output, 0)) % cache_line == 0);
  const auto decode_pieces = [&](std::int64_t begin, std::int64_t end) {
    const LocalBuffer values(is_direct ? 0 : piece_elements * 4);
    for (std::int64_t piece = begin; piece < end; ++piece) {
      const std::int64_t row = piece / pieces;
      const std::int64_t column = piece % pieces * piece_elements;
      const std::int64_t length = std::min(piece_elements, columns - column);
      const Byte* const blocks = static_cast<const Byte*>(input.memory) + input.offset +
                                 source_row(job, row) * input.row_stride +
                                 row_bytes_of(input.format, column);
      Byte* const out = address_of(job.output, row * columns + column);
      decode(blocks, length / block_elements_of(input.format), is_direct ? out : values.data(),
             is_direct && stream);
      if (!is_direct) converter.run(values.data(), out, length, stream);
    }
    if (stream) finish_streaming();
  };
  context.parallel_for(count / columns * pieces, nanoseconds_to_move(8 * count), decode_pieces);
}

}  // namespace tenon::cpu
