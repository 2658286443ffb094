#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

#include "gpu/compute/compute.hpp"
#include "gpu/stream.hpp"

namespace tenon::gpu {

void throw_bad_index(const BadIndex& bad) {
  throw std::invalid_argument("index " + std::to_string(bad.index) +
                              " is out of range for an axis of " + std::to_string(bad.extent));
}

bool Compute::try_index(const IndexJob& job) {
  if (!launcher_.can_run(DType::i64, {job.plain, job.indices, job.indexed})) return false;
  const Elements& source = job.scatters ? job.plain : job.indexed;
  const Elements& destination = job.scatters ? job.indexed : job.plain;
  Nest nest(job.shape);
  for (const Elements* operand : {&source, &destination, &job.indices}) nest.add_operand(*operand);
  // Neighbours that share an index move together.
  const int widest = std::min(launcher_.most_lanes(source, access_bytes),
                              launcher_.most_lanes(destination, access_bytes));
  const int most = nest.row_stride(2) == 0 ? static_cast<int>(std::gcd(widest, job.stride)) : 1;

  nest.for_each_part([&] {
    const int lanes = nest.lanes(0, nest.lanes(1, most));
    const IndexArguments arguments{.axes = nest.axes(lanes),
                                   .source = nest.walked(0),
                                   .destination = nest.walked(1),
                                   .indices = nest.walked(2),
                                   .extent = job.extent,
                                   .source_step = job.scatters ? 0 : job.stride,
                                   .destination_step = job.scatters ? job.stride : 0,
                                   .bits = bits_of(source.dtype),
                                   .lanes = lanes,
                                   .index_bits = bits_of(job.indices.dtype)};
    const Build own{Source::index,
                    Build::specialised,
                    {{"RANK", arguments.axes.rank},
                     {"BITS", arguments.bits},
                     {"LANES", lanes},
                     {"INDEX_BITS", arguments.index_bits}}};
    Kernel& kernel = launcher_.kernel(launcher_.earns(own, arguments.axes.items)
                                          ? own
                                          : Build{Source::index, Build::generic, {}});
    static_cast<Stream*>(job.context.stream)->watch_indices([&](void* bad) {
      void* const buffers[] = {source.memory, job.indices.memory, destination.memory, bad};
      kernel.launch(job.context.stream, kernel.groups_for(arguments.axes.items), buffers,
                    arguments);
    });
  });
  return true;
}

}  // namespace tenon::gpu
