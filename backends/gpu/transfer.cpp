#include "gpu/transfer.hpp"

#include <algorithm>

#include "gpu/source.hpp"

namespace tenon::gpu {

Transfer::Transfer(KernelCache& kernels, IHost& host)
    : kernels_(kernels), planner_(limits_from_environment(host)) {}

int Transfer::alignment_of(const Elements& elements) const {
  if (!kernels_.abilities().has_kernels) return 0;
  const int alignment = kernels_.driver().alignment_of(elements.memory);
  return alignment >= bits_of(elements.dtype) / 8 ? alignment : 0;
}

bool Transfer::try_copy(const CopyJob& job) {
  if (const std::optional<ByteCopy> copy = as_byte_copy(job)) {
    copy_bytes(*copy);
    return true;
  }
  const int alignment = std::min(alignment_of(job.source), alignment_of(job.destination));
  if (alignment == 0) return false;
  void* const buffers[] = {job.source.memory, job.destination.memory};
  for (const Launch& launch : planner_.plan(job, alignment == access_bytes)) {
    queue(launch, buffers, job.stream);
  }
  return true;
}

bool Transfer::try_fill(const FillJob& job) {
  const int alignment = alignment_of(job.destination);
  if (alignment == 0) return false;
  for (const Launch& launch : planner_.plan(job, alignment == access_bytes)) {
    queue(launch, {&job.destination.memory, 1}, job.stream);
  }
  return true;
}

void Transfer::queue(const Launch& launch, std::span<void* const> buffers, IStream* stream) {
  const Variant& variant = launch.variant;
  Kernel& kernel = kernels_.get("transfer", variant.key(), [&] { return program_of(variant); });
  const std::uint32_t items = launch.arguments.items;
  kernel.launch(stream, variant.family == Family::transpose ? items : kernel.groups_for(items),
                buffers, launch.arguments);
}

}  // namespace tenon::gpu
