// Converts a batch of values at a time to f32, and has the format's kernel choose their blocks.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>

#include "compute/jobs.hpp"
#include "simd/quantize_kernels.hpp"

namespace tenon::cpu {
namespace {

/// Names the first of `values` that the kernel refused.
[[noreturn, gnu::cold]] void refuse(QuantFormat format, const float* values) {
  const float largest = largest_quantized(layout_of(format));
  const float value = *std::find_if(values, values + quantize_batch - 1,
                                    [&](float each) { return !(std::fabs(each) <= largest); });
  Message message;
  std::snprintf(message.text, sizeof message.text,
                "%s cannot hold the value %g: it takes finite values of up to %g in magnitude",
                name_of(format).data(), value, largest);
  if (std::isfinite(value)) throw std::overflow_error(message.text);
  throw std::invalid_argument(message.text);
}

}  // namespace

void run(const ComputeContext& context, const QuantizeJob& job) {
  const QuantizedMatrix& output = job.output;
  const QuantFormat format = output.format;
  const QuantizeKernel kernel = context.quantizers.formats[static_cast<int>(format)];
  const Converter& converter = context.engine.converter(job.input.dtype, DType::f32);
  const std::int64_t count = output.rows * output.columns;
  const std::int64_t stride = job.input.strides[0];
  const std::int64_t columns = stride == output.columns ? count : output.columns;
  const std::int64_t element_bytes = size_of(job.input.dtype);
  // The rows are one sequence of blocks, so a batch may span several.
  const auto read_batch = [&](std::int64_t first, std::int64_t size, float* values) {
    for (std::int64_t done = 0; done < size;) {
      const std::int64_t column = (first + done) % columns;
      const std::int64_t length = std::min(size - done, columns - column);
      const Byte* const source = address_of(job.input, (first + done) / columns * stride + column);
      converter.run(source, reinterpret_cast<Byte*>(values + done), length, false);
      // The hardware's prefetcher stops while the kernel computes.
      for (std::int64_t byte = 0; byte < length * element_bytes; byte += cache_line) {
        prefetch(source + 2 * quantize_batch * element_bytes + byte);
      }
      done += length;
    }
    std::fill(values + size, values + quantize_batch, 0.0F);
  };
  Byte* const blocks = static_cast<Byte*>(output.memory) + output.offset;
  const auto quantize_batches = [&](std::int64_t begin, std::int64_t end) {
    alignas(cache_line) float values[quantize_batch];
    for (std::int64_t first = begin * quantize_batch; first < end * quantize_batch;
         first += quantize_batch) {
      const std::int64_t size = std::min(quantize_batch, count - first);
      read_batch(first, size, values);
      if (!kernel(values, size / block_elements_of(format), blocks + row_bytes_of(format, first))) {
        refuse(format, values);
      }
    }
  };
  const std::int64_t nanoseconds = block_elements_of(format) == 32 ? count / 4 : count;
  context.parallel_for(divide_up(count, quantize_batch), nanoseconds, quantize_batches);
}

}  // namespace tenon::cpu
