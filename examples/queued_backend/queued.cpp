// The backend of ../backend, with streams, a first kernel and a first op.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <tenon/plugin/sdk.hpp>

#include "driver.hpp"

namespace {

constexpr std::uint64_t capacity = std::uint64_t{8} << 30;

struct Event final : tenon::plugin::Event {
  explicit Event(driver::Queue& queue) : fence(queue.fence()) {}

  void do_wait() override { fence.wait(); }
  bool is_done() override {
    return fence.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  double do_seconds_since(tenon::IEvent& earlier) override {
    const driver::Fence& start = static_cast<Event&>(earlier).fence;
    return std::chrono::duration<double>(fence.get() - start.get()).count();
  }

  driver::Fence fence;
};

struct Stream final : tenon::plugin::Stream {
  void do_synchronize() override { queue.fence().wait(); }
  tenon::IEvent* do_record(bool /*timed*/) override { return new Event(queue); }
  bool try_wait(tenon::IEvent& event) override {
    queue.launch([fence = static_cast<Event&>(event).fence] { fence.wait(); });
    return true;
  }

  driver::Queue queue;
};

driver::Queue& queue_of(tenon::IStream* stream) { return static_cast<Stream*>(stream)->queue; }

struct Ops final : tenon::plugin::ComputeOps {
  bool try_scan(const tenon::ScanJob& job) override {
    const tenon::Rows& rows = job.rows;
    if (rows.input.dtype != tenon::DType::f32) return false;
    const auto* in = static_cast<const float*>(rows.input.memory) + rows.input.offset;
    auto* out = static_cast<float*>(rows.output.memory) + rows.output.offset;
    const std::int64_t stride = rows.input.strides[0];
    queue_of(job.context.stream).launch([=, count = rows.count, length = rows.length] {
      for (std::int64_t row = 0; row < count; ++row) {
        std::partial_sum(in + row * stride, in + row * stride + length, out + row * length);
      }
    });
    return true;
  }
};

class QueuedDevice final : public tenon::plugin::BasicDevice, tenon::plugin::Streams {
 public:
  QueuedDevice()
      : BasicDevice({.description = "A backend with streams", .memory_bytes = capacity},
                    {.backend = "queued", .alignment = alignof(std::max_align_t)}) {
    offer<tenon::IStreams>(*this);
    offer_ops(ops_);
  }

 private:
  tenon::IStream* do_open_stream(void* borrowed) override {
    return borrowed == nullptr ? new Stream : nullptr;
  }

  void do_upload(const tenon::ByteJob& job) override {
    queue_of(job.stream).launch([job] {
      std::memcpy(static_cast<char*>(job.memory) + job.byte_offset, job.host, job.bytes);
    });
  }

  void do_download(const tenon::ByteJob& job) override {
    queue_of(job.stream).launch([job] {
      std::memcpy(job.host, static_cast<char*>(job.memory) + job.byte_offset, job.bytes);
    });
  }

  bool try_copy(const tenon::CopyJob& job) override {
    using tenon::DType;
    if (job.shape.rank != 1 || job.source.dtype != DType::f32 ||
        job.destination.dtype != DType::bf16) {
      return false;
    }
    const auto* in = static_cast<const std::uint32_t*>(job.source.memory) + job.source.offset;
    auto* out = static_cast<std::uint16_t*>(job.destination.memory) + job.destination.offset;
    // The job's arrays are gone once this call returns, so the kernel takes copies.
    const std::int64_t count = job.shape.extents[0];
    const std::int64_t in_step = job.source.strides[0];
    const std::int64_t out_step = job.destination.strides[0];
    queue_of(job.stream).launch([=, clamp = job.clamp] {
      for (std::int64_t i = 0; i < count; ++i) {
        out[i * out_step] = static_cast<std::uint16_t>(tenon::rules::convert_code(
            format_of(DType::f32), in[i * in_step], format_of(DType::bf16), clamp));
      }
    });
    return true;
  }

  tenon::Allocation do_allocate(const tenon::AllocationRequest& request) override {
    if (request.bytes > capacity) throw tenon::OutOfMemory("the device has only 8 GiB");
    return {.handle = std::malloc(request.bytes)};
  }

  void deallocate(void* handle, std::uint64_t /*bytes*/,
                  tenon::IWorkQueue* /*queue*/) noexcept override {
    std::free(handle);
  }

  Ops ops_;
};

}  // namespace

TENON_PLUGIN("queued", tenon::plugin::OneDevice<QueuedDevice>)
