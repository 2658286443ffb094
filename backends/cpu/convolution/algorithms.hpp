// The ways to do a convolution whose compute type is f32.
#pragma once

#include "compute/context.hpp"
#include "tenon/plugin/convolution.hpp"

namespace tenon::cpu {

/// Any job, as products of its patches with packed weights.
void convolve_directly(const ComputeContext& context, const ConvolutionJob& job);

/// Whether `convolve_directly` multiplies two bf16 in each lane.
bool convolves_pairs(const ComputeContext& context, const ConvolutionJob& job);

// For a job with one input channel in each group. The lanes are neighbouring groups, or else
// neighbouring pixels of a row, which `try_planes` declines for a job that it does not suit.
void convolve_depthwise(const ComputeContext& context, const ConvolutionJob& job);
bool try_planes(const ComputeContext& context, const ConvolutionJob& job);

/// False if the job does not suit Winograd's algorithm. Also false, with the output partly written,
/// if a result is not finite: the transforms spread an infinity or NaN to a whole tile.
bool try_winograd(const ComputeContext& context, const ConvolutionJob& job);

}  // namespace tenon::cpu
