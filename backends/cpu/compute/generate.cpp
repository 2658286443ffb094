// Makes a sequence a tile at a time, and converts each tile to its place.
#include <algorithm>

#include "compute/jobs.hpp"

namespace tenon::cpu {

void run(const ComputeContext& context, const GenerateJob& job) {
  constexpr std::int64_t tile = 512;
  const GenerateKernel kernel = context.kernels.generate[slot(job.type)];
  const Converter& converter = context.engine.converter(job.type, job.output.dtype);
  const bool stream = context.should_stream(job.count * size_of(job.output.dtype));
  const std::int64_t nanoseconds = job.count / (job.sequence == Sequence::ramp ? 12 : 3);
  context.parallel_for(
      divide_up(job.count, tile), nanoseconds, [&](std::int64_t begin, std::int64_t end) {
        alignas(cache_line) Byte values[tile * 8];
        for (std::int64_t first = begin * tile; first < end * tile; first += tile) {
          const std::int64_t count = std::min(tile, job.count - first);
          kernel(job, first, (count + generate_block - 1) & -generate_block, values);
          converter.run(values, address_of(job.output, first), count, stream);
        }
        if (stream) finish_streaming();
      });
}

}  // namespace tenon::cpu
