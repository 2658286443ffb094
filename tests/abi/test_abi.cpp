// Each minor version of the ABI has a file of what it added, which is never edited once released.
#include "abi/listing.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"
#include "tenon/plugin/attention.hpp"
#include "tenon/plugin/backend.hpp"
#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/convolution.hpp"
#include "tenon/plugin/identity.hpp"
#include "tenon/plugin/image.hpp"
#include "tenon/plugin/opencl.hpp"
#include "tenon/plugin/parallel.hpp"
#include "tenon/plugin/quantized.hpp"
#include "tenon/plugin/recording.hpp"
#include "tenon/plugin/sparse.hpp"
#include "tenon/plugin/vulkan.hpp"

namespace tenon::test {
namespace {

void list_enums(Listing& out) {
  LIST_ENUM(out, Status, ok, declined, invalid_argument, out_of_memory, overflow, failed,
            device_lost)
  LIST_ENUM(out, DType, boolean, i4, u4, i8, u8, i16, u16, i32, u32, i64, u64, f4_e2m1, f8_e4m3,
            f8_e5m2, f8_e4m3fnuz, f8_e5m2fnuz, f8_e8m0, f16, bf16, f32, f64, c64, c128)
  LIST_ENUM(out, DeviceKind, cpu, gpu, accelerator)
  LIST_ENUM(out, LogLevel, trace, debug, info, warn, error, off)
  LIST_ENUM(out, MemoryKind, host, device, pinned, managed)
  LIST_ENUM(out, BandwidthClass, low, medium, high)
  LIST_ENUM(out, LatencyClass, low, medium, high)
  LIST_ENUM(out, Opcode, load, constant, convert, negate, absolute, sqrt, exp, log, sin, cos, tanh,
            erf, divide, add, subtract, multiply, floor_divide, remainder, power, minimum, maximum,
            equal, not_equal, less, less_equal, select)
  LIST_ENUM(out, Reduction, sum, mean, min, max, argmin, argmax)
  LIST_ENUM(out, Normalization, softmax, layer_norm, rms_norm)
  LIST_ENUM(out, Sequence, ramp, uniform, normal)
}

void list_structs(Listing& out) {
  LIST_STRUCT(out, Message, text)
  LIST_STRUCT(out, PluginDescriptor, struct_size, abi_major, abi_minor, name, attach)
  LIST_STRUCT(out, DeviceProperties, struct_size, kind, description, instruction_set, memory_bytes,
              native_dtypes, compute_units)
  LIST_STRUCT(out, MemoryTraits, struct_size, kind, backend, device_index, numa_node, alignment,
              cache_line, simd_bytes, bandwidth, latency, host_accessible, device_accessible,
              handles_are_addresses, cache_coherent, needs_host_sync, zero_copy, atomics,
              concurrent_access, stream_ordered, zeroed_from_bytes)
  LIST_STRUCT(out, AllocationRequest, struct_size, prefer_zeroed, bytes, queue)
  LIST_STRUCT(out, Allocation, handle, zeroed, idle)
  LIST_STRUCT(out, Elements, dtype, memory, offset, strides)
  LIST_STRUCT(out, TensorDescription, struct_size, rank, shape, elements, read_only)
  LIST_STRUCT(out, ByteJob, struct_size, host, memory, byte_offset, bytes, stream)
  LIST_STRUCT(out, JobShape, rank, extents)
  LIST_STRUCT(out, CopyJob, struct_size, clamp, shape, source, destination, stream)
  LIST_STRUCT(out, FillJob, struct_size, shape, destination, value, stream)
  LIST_STRUCT(out, PeerJob, struct_size, source_device, source, source_offset, destination,
              destination_offset, bytes, stream)
  LIST_STRUCT(out, Instruction, opcode, type, arguments, through, immediate)
  LIST_STRUCT(out, JobContext, stream, scratch)
  LIST_STRUCT(out, MapJob, struct_size, context, shape, output, input_count, instruction_count,
              inputs, instructions)
  LIST_STRUCT(out, ReduceJob, struct_size, context, reduction, type, kept, reduced, input,
              reduced_strides, output)
  LIST_STRUCT(out, Rows, count, length, input, output)
  LIST_STRUCT(out, ScanJob, struct_size, context, rows)
  LIST_STRUCT(out, TopJob, struct_size, context, rows, k, largest, positions)
  LIST_STRUCT(out, NormalizeJob, struct_size, context, normalization, rows, weight, bias, epsilon)
  LIST_STRUCT(out, GenerateJob, struct_size, context, sequence, type, count, output, scale, shift,
              ceiling, seed, counter)
  LIST_STRUCT(out, IndexJob, struct_size, context, scatters, shape, plain, indices, indexed, extent,
              stride)
  LIST_STRUCT(out, Matrices, elements, row_stride, column_stride)
  LIST_STRUCT(out, MatmulJob, struct_size, context, type, batch, rows, columns, depth, left, right,
              bias, output)
}

void list_interfaces(Listing& out) {
  LIST_INTERFACE(out, &IHost::register_backend, &IHost::log, &IHost::cache_folder,
                 &IHost::extension);
  LIST_INTERFACE(out, &IBackend::count_devices, &IBackend::open_device);
  LIST_INTERFACE(out, &IDevice::properties, &IDevice::memory, &IDevice::transfer,
                 &IDevice::synchronize, &IDevice::extension);
  LIST_INTERFACE(out, &IMemoryResource::traits, &IMemoryResource::allocate,
                 &IMemoryResource::deallocate, &IMemoryResource::label);
  LIST_INTERFACE(out, &IWorkQueue::position, &IWorkQueue::has_passed, &IWorkQueue::wait_for,
                 &IWorkQueue::native_handle);
  LIST_INTERFACE(out, &IMemoryKinds::memory_of_kind);
  LIST_INTERFACE(out, &ITensor::describe);
  LIST_INTERFACE(out, &ITransferOps::upload, &ITransferOps::download, &ITransferOps::copy,
                 &ITransferOps::fill, &ITransferOps::copy_from_peer);
  LIST_INTERFACE(out, &IStreams::open_stream);
  LIST_INTERFACE(out, &IStream::synchronize, &IStream::record, &IStream::wait, &IStream::capture_id,
                 &IStream::native_handle, &IStream::release);
  LIST_INTERFACE(out, &IEvent::wait, &IEvent::query, &IEvent::seconds_since, &IEvent::native_handle,
                 &IEvent::release);
  LIST_INTERFACE(out, &IParallel::thread_count, &IParallel::run);
  LIST_INTERFACE(out, &IScratch::allocate);
  LIST_INTERFACE(out, &IElementwise::map);
  LIST_INTERFACE(out, &IReduce::reduce, &IReduce::scan, &IReduce::top);
  LIST_INTERFACE(out, &INormalize::normalize);
  LIST_INTERFACE(out, &IGenerate::generate);
  LIST_INTERFACE(out, &IIndex::index);
  LIST_INTERFACE(out, &IMatmul::matmul);
  LIST_INTERFACE(out, &IOpenCL::context, &IOpenCL::device_id);
}

void require_released(const Listing& listing, const std::string& version) {
  const std::string path = RELEASED_ABIS "/" + version + ".txt";
  std::istringstream now(listing.text());
  std::istringstream then(Folder::read_file(path));
  for (int number = 1; now || then; ++number) {
    std::string current;
    std::string released;
    std::getline(now, current);
    std::getline(then, released);
    INFO(path << ':' << number);
    REQUIRE(current == released);
  }
}

}  // namespace

TEST_CASE("the headers give the layouts, values and method order of ABI 1.0") {
  Listing listing;
  listing.add_constant("abi_major", abi_major);
  listing.add_constant("plugin_entry_name", plugin_entry_name);
  listing.add_constant("max_rank", max_rank);
  listing.add_constant("most_instructions", most_instructions);
  listing.add_constant("most_program_inputs", most_program_inputs);
  list_enums(listing);
  list_structs(listing);
  list_interfaces(listing);
  require_released(listing, "1.0");
}

TEST_CASE("the headers give the layouts, values and method order of ABI 1.1") {
  Listing out;
  LIST_ENUM(out, Opcode, floor, ceil, round, trunc, log1p, expm1, log2, exp2, atan2, copysign, fmod,
            bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right)
  LIST_ENUM(out, Reduction, prod)
  LIST_ENUM(out, Normalization, log_softmax)
  LIST_STRUCT(out, IndexAddJob, struct_size, context, shape, plain, indices, indexed, extent,
              stride)
  LIST_STRUCT(out, NonzeroJob, struct_size, context, shape, mask, count, output)
  LIST_INTERFACE(out, &ISparse::index_add, &ISparse::nonzero);
  LIST_ENUM(out, QuantFormat, q4_0, q4_1, q5_0, q5_1, q8_0, q2_k, q3_k, q4_k, q5_k, q6_k, iq4_nl,
            iq4_xs, mxfp4)
  LIST_STRUCT(out, QuantizedMatrix, format, memory, offset, row_stride, rows, columns)
  LIST_STRUCT(out, QuantizedLinearJob, struct_size, context, exact, experts, rows, weight,
              expert_stride, input, bias, output)
  LIST_STRUCT(out, DequantizeJob, struct_size, context, input, rows, indices, output)
  LIST_STRUCT(out, QuantizeJob, struct_size, context, input, output)
  LIST_INTERFACE(out, &IQuantized::quantized_linear, &IQuantized::dequantize,
                 &IQuantized::quantize);
  LIST_STRUCT(out, AttentionJob, struct_size, context, batch, queries, keys, features,
              value_features, query, key, value, mask, output, scale, softcap, window, past,
              device_past)
  LIST_STRUCT(out, RopeJob, struct_size, context, shape, interleaved, input, positions, frequencies,
              base, output)
  LIST_INTERFACE(out, &IAttention::attention, &IAttention::rope);
  LIST_ENUM(out, Activation, none, relu, gelu, gelu_tanh, silu)
  LIST_STRUCT(out, FusedMatmulJob, struct_size, context, product, residual, activation)
  LIST_INTERFACE(out, &IFusedMatmul::fused_matmul);
  LIST_STRUCT(out, ConvolutionAxis, inputs, outputs, taps, stride, dilation, padding)
  LIST_STRUCT(out, ConvolutionJob, struct_size, context, type, batch, groups, input_channels,
              output_channels, height, width, input, weight, bias, residual, output, activation,
              exact)
  LIST_INTERFACE(out, &IConvolution::convolution);
  LIST_STRUCT(out, CardId, struct_size, uuid, pci_domain, pci_bus, pci_device)
  LIST_INTERFACE(out, &IIdentity::card_id);
  LIST_INTERFACE(out, &IVulkan::instance, &IVulkan::physical_device, &IVulkan::device,
                 &IVulkan::buffer_of, &IVulkan::enqueue);
  LIST_INTERFACE(out, &IRecorder::begin);
  LIST_INTERFACE(out, &IRecording::stream, &IRecording::finish, &IRecording::replay,
                 &IRecording::release);
  LIST_STRUCT(out, AxisWindows, inputs, outputs, max_taps, step, ranges, weights)
  LIST_STRUCT(out, ResampleJob, struct_size, context, planes, depth, rows, columns, input, output)
  LIST_STRUCT(out, ChannelNormJob, struct_size, context, items, channels, pixels, channels_last,
              groups, epsilon, input, output, mean, variance, weight, bias)
  LIST_INTERFACE(out, &IImage::resample, &IImage::channel_norm);
  require_released(out, "1.1");
}

}  // namespace tenon::test
