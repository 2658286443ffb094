#include "gpu/compute.hpp"
#include "gpu/launcher.hpp"

namespace tenon::gpu {

bool Compute::try_generate(const GenerateJob& job) {
  const Launcher launcher(kernels_, job.context);
  const Elements& output = job.output;
  if (!launcher.can_run(job.type, {output})) return false;
  const bool is_aligned = launcher.max_lanes(output, packet_bytes) >= generated_per_thread &&
                          output.offset % generated_per_thread == 0;
  const KernelSpec generic{"generate", KernelSpec::generic, {{"TYPE", job.type}}};
  const KernelSpec specialised =
      generic.specialised_for({{"SEQUENCE", job.sequence},
                               {"DTYPE", output.dtype},
                               {"LANES", is_aligned ? generated_per_thread : 1}});
  const KernelPtr kernel = launcher.choose(specialised, generic, job.count).kernel;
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
  const std::int64_t in_group = std::int64_t{generated_per_thread} * kernel->group_size();
  launcher.launch_grid(*kernel, {divide_up(job.count, in_group)}, {output.memory}, arguments);
  return true;
}

}  // namespace tenon::gpu
