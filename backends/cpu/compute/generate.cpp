// Makes a sequence a tile at a time, and converts each tile to its place.
#include <algorithm>
#include <limits>
#include <utility>

#include "compute/jobs.hpp"

namespace tenon::cpu {
namespace {

/// A ramp of i64 whose values all fit in i32 is made in that, with twice the lanes.
GenerateJob in_narrowest_type(GenerateJob job) {
  const auto fits = [](auto value) {
    return std::in_range<std::int32_t>(static_cast<std::int64_t>(value));
  };
  const std::int64_t ceiling = std::min<std::int64_t>(static_cast<std::int64_t>(job.ceiling),
                                                      std::numeric_limits<std::int32_t>::max());
  if (job.type == DType::i64 && fits(job.count) && fits(job.scale) && fits(job.shift) &&
      fits(job.shift + job.scale * job.count) && fits(ceiling)) {
    job.type = DType::i32;
    job.ceiling = ceiling;
  }
  return job;
}

void generate(const ComputeContext& context, const GenerateJob& job) {
  constexpr std::int64_t tile = 512;
  const GenerateKernel kernel = context.kernels.generate[slot(job.type)];
  const Converter& converter = context.engine.converter(job.type, job.output.dtype);
  const bool stream = context.should_stream(job.count * size_of(job.output.dtype));
  const std::int64_t nanoseconds = job.count / (job.sequence == Sequence::ramp ? 24 : 3);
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

}  // namespace

void run(const ComputeContext& context, const GenerateJob& job) {
  generate(context, in_narrowest_type(job));
}

}  // namespace tenon::cpu
