// The simulator, as the core sees it.
#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <stdexcept>

#include "backends/kernel.hpp"
#include "backends/simulator.hpp"
#include "tenon/plugin/sdk.hpp"

namespace tenon::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t every_dtype = rules::low_bits(dtype_count);
constexpr std::uint64_t kernel_dtypes =
    every_dtype & ~dtype_bit(DType::f64) & ~dtype_bit(DType::c128);

class Memory final : public plugin::MemoryResource {
 public:
  Memory(Simulator& simulator, int device, bool is_pinned)
      : MemoryResource(traits_of(simulator, device, is_pinned)),
        simulator_(simulator),
        owner_(is_pinned ? Block::pinned : device) {}

  void deallocate(void* handle, std::uint64_t bytes, IWorkQueue* queue) noexcept override {
    if (!simulator_.heap.free(handle, bytes) || queue != nullptr) {
      simulator_.note_misuse("memory was freed twice, with another size, or on a queue");
    }
  }

 private:
  static MemoryTraits traits_of(const Simulator& simulator, int device, bool is_pinned) {
    MemoryTraits traits = is_pinned ? host_memory_traits() : MemoryTraits();
    traits.backend = simulator.name.c_str();
    traits.device_index = device;
    if (is_pinned) {
      traits.kind = MemoryKind::pinned;
      traits.alignment = alignof(std::max_align_t);
      traits.bandwidth = BandwidthClass::low;
    }
    return traits;
  }

  Allocation do_allocate(const AllocationRequest& request) override {
    simulator_.admit(Call::allocate, traits()->device_index);
    return {simulator_.heap.allocate(request.bytes, owner_),
            simulator_.features.flaw == Flaw::boasted_zeros};
  }

  Simulator& simulator_;
  int owner_;
};

class Event final : public plugin::Event {
 public:
  Event(Simulator& simulator, const NativeStream& stream, bool timed)
      : device(stream.device), simulator_(simulator) {
    const QueuePtr& queue = simulator.queue_of(stream);
    if (timed) {
      time_ = std::make_shared<Clock::time_point>();
      simulator.scheduler.push(queue, [time = time_] { *time = Clock::now(); });
    }
    point = simulator.scheduler.end_of(queue);
    if (simulator.features.flaw == Flaw::early_event && point.position > 0) --point.position;
    ++simulator.counts.live_events;
  }
  ~Event() override { --simulator_.counts.live_events; }

  void* native_handle() noexcept override { return &point; }

  const int device;
  Point point;

 private:
  void do_wait() override { simulator_.wait(device, point); }

  // Asking must get there in the end, but need not at once.
  bool is_done() override { return simulator_.scheduler.is_reached(point, ++queries_ % 8 == 0); }

  double do_seconds_since(IEvent& earlier) override {
    const auto& start = static_cast<Event&>(earlier).time_;
    if (!time_ || !start) throw std::logic_error("the events are not timed");
    return std::chrono::duration<double>(*time_ - *start).count();
  }

  Simulator& simulator_;
  std::shared_ptr<Clock::time_point> time_;
  std::atomic<int> queries_{0};
};

class Stream final : public plugin::Stream {
 public:
  Stream(Simulator& simulator, int device, void* borrowed)
      : simulator_(simulator),
        own_{device},
        native_(borrowed != nullptr ? *static_cast<NativeStream*>(borrowed) : own_) {
    ++simulator.counts.live_streams;
  }
  ~Stream() override {
    simulator_.queue_of(native_);
    --simulator_.counts.live_streams;
  }

  void* native_handle() noexcept override { return &native_; }

 private:
  void do_synchronize() override {
    simulator_.wait(native_.device, simulator_.scheduler.end_of(simulator_.queue_of(native_)));
  }

  IEvent* do_record(bool timed) override {
    simulator_.admit(Call::record, native_.device);
    return new Event(simulator_, native_, timed);
  }

  bool try_wait(IEvent& event) override {
    const Event& awaited = static_cast<Event&>(event);
    if (awaited.device != native_.device && !simulator_.features.peers) return false;
    if (!simulator_.admit(Call::wait, native_.device)) return false;
    if (simulator_.features.flaw == Flaw::ignored_wait) return true;
    const auto nothing = [] {};
    simulator_.scheduler.push(simulator_.queue_of(native_), nothing, awaited.point);
    return true;
  }

  Simulator& simulator_;
  NativeStream own_;
  NativeStream& native_;
};

class Device final : public plugin::Device,
                     plugin::TransferOps,
                     plugin::ComputeOps,
                     plugin::Streams,
                     IMemoryKinds {
 public:
  Device(Simulator& simulator, int index)
      : plugin::Device(properties_of(simulator.features)),
        simulator_(simulator),
        features_(simulator.features),
        index_(index),
        memory_(simulator, index, false),
        pinned_(simulator, index, true),
        only_stream_{index} {
    if (features_.streams) offer<IStreams>(*this);
    if (features_.kernels) offer_ops(*this);
    if (features_.pinned) offer<IMemoryKinds>(*this);
  }

  IMemoryResource* memory() noexcept override { return &memory_; }
  ITransferOps* transfer() noexcept override { return this; }

 private:
  static DeviceProperties properties_of(const Features& features) {
    DeviceProperties properties;
    properties.description = "a test device with opaque memory";
    if (features.kernels) properties.native_dtypes = kernel_dtypes;
    if (features.flaw == Flaw::boasted_dtypes) properties.native_dtypes = every_dtype;
    return properties;
  }

  IMemoryResource* memory_of_kind(MemoryKind kind) noexcept override {
    return kind == MemoryKind::pinned ? &pinned_ : nullptr;
  }

  IStream* do_open_stream(void* borrowed) override {
    simulator_.admit(Call::open_stream, index_);
    return new Stream(simulator_, index_, borrowed);
  }

  void do_synchronize() override {
    simulator_.wait(index_, simulator_.scheduler.end_of(only_stream_.queue));
  }

  void do_upload(const ByteJob& job) override {
    const BlockPtr block = simulator_.heap.find(job.memory, index_);
    const std::uint64_t offset = features_.flaw == Flaw::ignored_offset ? 0 : job.byte_offset;
    cross_bus(Call::upload, job, block, block->at(offset, job.bytes), job.host);
  }

  void do_download(const ByteJob& job) override {
    const BlockPtr block = simulator_.heap.find(job.memory, index_);
    cross_bus(Call::download, job, block, job.host, block->at(job.byte_offset, job.bytes));
  }

  bool try_copy(const CopyJob& job) override {
    if (!has_kernel(job.source.dtype) || !has_kernel(job.destination.dtype)) return false;
    Kernel kernel(job.shape, operand(job.shape, job.source), operand(job.shape, job.destination),
                  job.clamp);
    if (features_.flaw == Flaw::bad_rounding && job.source.dtype == DType::f32 &&
        job.destination.dtype == DType::bf16) {
      kernel.ignored_source_bits = 0xFFFF;
    }
    return launch(Call::copy, job.stream, kernel);
  }

  bool try_fill(const FillJob& job) override {
    if (!has_kernel(job.destination.dtype)) return false;
    Kernel kernel(job.shape, constant_of(job), operand(job.shape, job.destination), false);
    if (features_.flaw == Flaw::write_past_end && job.shape.rank == 1) {
      const Operand& to = kernel.destination;
      const std::int64_t end = to.offset + kernel.extents[0] * to.strides[0] + 1;
      if (end * bits_of(to.dtype) <= 8 * std::ssize(to.block->bytes)) ++kernel.extents[0];
    }
    return launch(Call::fill, job.stream, kernel);
  }

  /// In three steps through scratch memory, so that a fault in its lifetime shows.
  bool try_map(const MapJob& job) override {
    Polynomial polynomial{{job.instructions, job.instructions + job.instruction_count},
                          job.shape.extents[0],
                          features_.flaw == Flaw::contracted};
    if (job.shape.rank != 1 || !polynomial.is_valid()) return false;
    void* const scratch =
        plugin::allocate_scratch(job.context, job.input_count * polynomial.count * sizeof(float));
    const auto row = [&](std::int64_t index) {
      const std::int64_t stride = 1;
      return operand(job.shape, {DType::f32, scratch, index * polynomial.count, &stride});
    };
    IStream* const stream = job.context.stream;
    for (int i = 0; i < job.input_count; ++i) {
      launch(Call::copy, stream, {job.shape, operand(job.shape, job.inputs[i]), row(i), false});
    }
    polynomial.block = row(0).block;
    simulator_.queue(Call::copy, native(stream), polynomial, {polynomial.block});
    return launch(Call::copy, stream, {job.shape, row(0), operand(job.shape, job.output), false});
  }

  bool try_copy_from_peer(const PeerJob& job) override {
    if (!features_.peers) return false;
    const BlockPtr source = simulator_.heap.find(job.source, job.source_device);
    const BlockPtr destination = simulator_.heap.find(job.destination, index_);
    return move_bytes(Call::peer, job.stream, destination->at(job.destination_offset, job.bytes),
                      source->at(job.source_offset, job.bytes), job.bytes, {source, destination});
  }

  bool has_kernel(DType dtype) const {
    return features_.kernels && (kernel_dtypes & dtype_bit(dtype)) != 0;
  }

  Operand operand(const JobShape& shape, const Elements& elements) {
    return {shape, elements, simulator_.heap.find(elements.memory, index_)};
  }

  NativeStream& native(IStream* stream) {
    if ((stream != nullptr) != features_.streams)
      throw std::logic_error("the job's stream is wrong");
    if (stream == nullptr) return only_stream_;
    auto& named = *static_cast<NativeStream*>(stream->native_handle());
    if (named.device != index_) throw std::logic_error("the stream is another device's");
    return named;
  }

  bool launch(Call call, IStream* stream, const Kernel& kernel) {
    return simulator_.queue(call, native(stream), kernel,
                            {kernel.source.block, kernel.destination.block});
  }

  bool move_bytes(Call call, IStream* stream, void* to, const void* from, std::uint64_t bytes,
                  std::array<BlockPtr, 2> blocks) {
    const auto work = [=] { std::memcpy(to, from, bytes); };
    return simulator_.queue(call, native(stream), work, std::move(blocks));
  }

  void cross_bus(Call call, const ByteJob& job, const BlockPtr& block, void* to, const void* from) {
    const BlockPtr pinned = simulator_.heap.pinned_block_around(job.host);
    move_bytes(call, job.stream, to, from, job.bytes, {block, pinned});
    simulator_.counts.bus_bytes += static_cast<std::int64_t>(job.bytes);
    if (!pinned) ++simulator_.counts.pageable_transfers;
  }

  Simulator& simulator_;
  const Features& features_;
  int index_;
  Memory memory_;
  Memory pinned_;
  NativeStream only_stream_;
};

class Backend final : public plugin::Backend {
 public:
  Backend(IHost& host, Simulator& simulator) : plugin::Backend(host), simulator_(simulator) {}

 private:
  std::int32_t do_count_devices() override { return Simulator::device_count; }
  IDevice* do_open_device(std::int32_t index) override { return new Device(simulator_, index); }

  Simulator& simulator_;
};

}  // namespace

Status Simulator::attach(IHost* host, Message* message) noexcept {
  return plugin::guard(message,
                       [&] { return host->register_backend(new Backend(*host, *this), message); });
}

}  // namespace tenon::test
