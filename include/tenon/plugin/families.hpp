// The one list of job families. The core's lookup and dispatch, the fallback counts, their names
// and the SDK's `ComputeOps` are all made from it.
#pragma once

#include "tenon/plugin/attention.hpp"
#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/convolution.hpp"
#include "tenon/plugin/fused_matmul.hpp"
#include "tenon/plugin/image.hpp"
#include "tenon/plugin/quantized.hpp"
#include "tenon/plugin/sparse.hpp"

/// Each family as `FAMILY(name, interface)`, then its jobs as `JOB(interface, method, job)`. A job
/// has an overload of `is_known`. A new family goes last.
#define TENON_JOB_FAMILIES(FAMILY, JOB)                 \
  FAMILY(elementwise, IElementwise)                     \
  JOB(IElementwise, map, MapJob)                        \
  FAMILY(reduce, IReduce)                               \
  JOB(IReduce, reduce, ReduceJob)                       \
  JOB(IReduce, scan, ScanJob)                           \
  JOB(IReduce, top, TopJob)                             \
  FAMILY(normalize, INormalize)                         \
  JOB(INormalize, normalize, NormalizeJob)              \
  FAMILY(generate, IGenerate)                           \
  JOB(IGenerate, generate, GenerateJob)                 \
  FAMILY(index, IIndex)                                 \
  JOB(IIndex, index, IndexJob)                          \
  FAMILY(matmul, IMatmul)                               \
  JOB(IMatmul, matmul, MatmulJob)                       \
  FAMILY(quantized, IQuantized)                         \
  JOB(IQuantized, quantized_linear, QuantizedLinearJob) \
  JOB(IQuantized, dequantize, DequantizeJob)            \
  JOB(IQuantized, quantize, QuantizeJob)                \
  FAMILY(attention, IAttention)                         \
  JOB(IAttention, attention, AttentionJob)              \
  JOB(IAttention, rope, RopeJob)                        \
  FAMILY(fused_matmul, IFusedMatmul)                    \
  JOB(IFusedMatmul, fused_matmul, FusedMatmulJob)       \
  FAMILY(convolution, IConvolution)                     \
  JOB(IConvolution, convolution, ConvolutionJob)        \
  FAMILY(image, IImage)                                 \
  JOB(IImage, resample, ResampleJob)                    \
  JOB(IImage, channel_norm, ChannelNormJob)             \
  FAMILY(sparse, ISparse)                               \
  JOB(ISparse, index_add, IndexAddJob)                  \
  JOB(ISparse, nonzero, NonzeroJob)

#define TENON_SKIP(...)
#define TENON_EACH_FAMILY(X) TENON_JOB_FAMILIES(X, TENON_SKIP)
#define TENON_EACH_JOB(X) TENON_JOB_FAMILIES(TENON_SKIP, X)
