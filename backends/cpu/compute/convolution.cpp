// Chooses a convolution's algorithm.
#include "compute/jobs.hpp"
#include "convolution/algorithms.hpp"

namespace tenon::cpu {

void run(const ComputeContext& context, const ConvolutionJob& job) {
  // With more outputs in a group, they fill enough lanes by themselves.
  constexpr std::int64_t max_depthwise_outputs = 4;
  if (job.input_channels == 1 && job.output_channels <= max_depthwise_outputs) {
    if (!try_planes(context, job)) convolve_depthwise(context, job);
  } else if (!try_winograd(context, job)) {
    convolve_directly(context, job);
  }
}

}  // namespace tenon::cpu
