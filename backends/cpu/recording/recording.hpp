// A recording is a list of plans, which a replay runs in turn on the calling thread.
#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "compute/context.hpp"
#include "recording/job_store.hpp"
#include "tenon/plugin/recording.hpp"

namespace tenon::cpu {

/// Made with `new`; it deletes itself when released.
class Recording final : public IRecording, private IScratch {
 public:
  explicit Recording(const ComputeContext& context) : context_(context) {}

  /// The recording that a job names, or null. The cpu has no other streams.
  static Recording* of(IStream* stream) { return reinterpret_cast<Recording*>(stream); }

  /// A copy of `job` that lives as long as the recording, and takes its scratch memory from it.
  template <class Job>
  const Job& keep(const Job& job) {
    Job& kept = store_.keep(job);
    if constexpr (requires { job.context; }) {
      if (job.context.scratch != nullptr) source_ = job.context;
      kept.context = {.scratch = this};
    }
    if (!steps_.empty()) steps_.back().next = reinterpret_cast<const Byte*>(&kept);
    return kept;
  }

  /// Makes `Plan(context, arguments...)` now, and calls its `run` at each replay.
  template <class Plan>
  void add(const auto&... arguments) {
    steps_.push_back({run_plan<Plan>, &store_.make<Plan>(context_, arguments...)});
  }

  /// The latest `Plan`, or null.
  template <class Plan>
  Plan* latest() {
    const auto step =
        std::ranges::find(steps_.rbegin(), steps_.rend(), &run_plan<Plan>, &Step::run);
    return step == steps_.rend() ? nullptr : static_cast<Plan*>(step->plan);
  }

  bool ends_with(const void* plan) const { return !steps_.empty() && steps_.back().plan == plan; }

  /// That of the thread that replays.
  ReadAhead& read_ahead() { return read_ahead_; }

  const ComputeContext& context() const { return context_; }
  JobStore& store() { return store_; }

  IStream* stream() noexcept override { return reinterpret_cast<IStream*>(this); }
  Status finish(Message* /*message*/) noexcept override { return Status::ok; }
  Status replay(IStream* stream, Message* message) noexcept override;
  void release() noexcept override { delete this; }

 private:
  struct Step {
    void (*run)(void* plan);
    void* plan;
    const Byte* next = nullptr;  ///< Where the next step's job and plan start.
  };

  struct Block {
    void* memory;
    std::uint64_t bytes;
  };

  template <class Plan>
  static void run_plan(void* plan) {
    static_cast<Plan*>(plan)->run();
  }

  /// Steps share the blocks, which are added as replays need them and then stay.
  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override;

  ComputeContext context_;
  JobStore store_;
  std::vector<Step> steps_;
  ReadAhead read_ahead_;
  std::mutex replay_mutex_;
  std::mutex scratch_mutex_;
  JobContext source_{};  ///< Of the blocks, which it owns.
  std::vector<Block> scratch_;
  std::size_t scratch_in_use_ = 0;  ///< The first blocks, by the present step.
};

}  // namespace tenon::cpu
