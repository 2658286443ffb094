#include "gpu/compute/compute.hpp"

namespace tenon::gpu {

bool Compute::try_generate(const GenerateJob& job) {
  const Elements& output = job.output;
  if (!launcher_.can_run(job.type, {output})) return false;
  const bool is_aligned = launcher_.most_lanes(output, packet_bytes) >= generated_at_once &&
                          output.offset % generated_at_once == 0;
  const Build own{Source::generate,
                  Build::specialised,
                  {{"TYPE", job.type},
                   {"SEQUENCE", job.sequence},
                   {"DTYPE", output.dtype},
                   {"LANES", is_aligned ? generated_at_once : 1}}};
  Kernel& kernel =
      launcher_.kernel(launcher_.earns(own, job.count)
                           ? own
                           : Build{Source::generate, Build::generic, {{"TYPE", job.type}}});
  GenerateArguments arguments{.grid = {},
                              .count = job.count,
                              .offset = output.offset,
                              .scale = job.scale,
                              .shift = job.shift,
                              .ceiling = job.ceiling,
                              .seed = job.seed,
                              .counter = job.counter,
                              .sequence = static_cast<std::int32_t>(job.sequence),
                              .dtype = static_cast<std::int32_t>(output.dtype)};
  const std::int64_t in_group = std::int64_t{generated_at_once} * kernel.group_size();
  launch_grid(kernel, job.context, {divide_up(job.count, in_group)}, {output.memory}, arguments);
  return true;
}

}  // namespace tenon::gpu
