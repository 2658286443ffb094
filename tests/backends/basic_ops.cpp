// A device with only the job families that have no decomposition, so that every decomposition runs
// on it. It borrows the cpu's kernels, and so, unlike a real backend, it links the core.
#include <cstdlib>
#include <cstring>

#include "tenon/device.hpp"
#include "tenon/plugin/sdk.hpp"

namespace {

using namespace tenon;

/// Declines the reductions that ABI 1.0 lacks.
class BasicReduce final : public IReduce {
 public:
  Status reduce(const ReduceJob* job, Message* message) noexcept override {
    return job->reduction == Reduction::prod ? Status::declined : cpu_.reduce(job, message);
  }
  Status scan(const ScanJob* job, Message* message) noexcept override {
    return cpu_.scan(job, message);
  }
  Status top(const TopJob* job, Message* message) noexcept override {
    return cpu_.top(job, message);
  }

 private:
  IReduce& cpu_ = *tenon::Device().extension<IReduce>();
};

class BasicOps final : public plugin::BasicDevice {
 public:
  BasicOps()
      : BasicDevice({.description = "the cpu's simplest jobs",
                     .native_dtypes = tenon::Device().properties().native_dtypes},
                    {.backend = "basic_ops", .alignment = 64}) {
    borrow<IElementwise, IGenerate, IIndex, IMatmul>();
    offer<IReduce>(reduce_);
  }

  void deallocate(void* handle, std::uint64_t /*bytes*/, IWorkQueue* /*queue*/) noexcept override {
    ::operator delete(handle, alignment);
  }

 private:
  static constexpr std::align_val_t alignment{64};

  template <class... Interfaces>
  void borrow() {
    (offer<Interfaces>(*cpu_.extension<Interfaces>()), ...);
  }

  Allocation do_allocate(const AllocationRequest& request) override {
    return {::operator new(request.bytes, alignment)};
  }
  void do_upload(const ByteJob& job) override {
    std::memcpy(static_cast<char*>(job.memory) + job.byte_offset, job.host, job.bytes);
  }
  void do_download(const ByteJob& job) override {
    std::memcpy(job.host, static_cast<char*>(job.memory) + job.byte_offset, job.bytes);
  }
  bool try_copy(const CopyJob& job) override {
    return cpu_.as_interface().transfer()->copy(&job, plugin::Reply().message()) == Status::ok;
  }
  bool try_fill(const FillJob& job) override {
    return cpu_.as_interface().transfer()->fill(&job, plugin::Reply().message()) == Status::ok;
  }

  tenon::Device cpu_;
  BasicReduce reduce_;
};

}  // namespace

TENON_PLUGIN("basic_ops", tenon::plugin::OneDevice<BasicOps>)
