// Recordings, and handing their steps to a backend that replays them by itself.
#include "tenon/record.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "command/submit.hpp"
#include "support/errors.hpp"
#include "tenon/plugin/recording.hpp"

namespace tenon {

struct detail::RecordingState : Recorder {
  using Recorder::Recorder;

  /// From before a backend joined them. Only a recording that is made under a profiler keeps them.
  std::vector<Step> separate_steps;
};

namespace {

using detail::DeviceState;
using detail::Recorder;
using detail::Step;
using detail::Storage;

void release(IRecording* recording) { recording->release(); }

using Owned = std::unique_ptr<IRecording, decltype(&release)>;

/// A backend's recording of consecutive steps.
class NativeRecording final : public IScratch,
                              public std::enable_shared_from_this<NativeRecording> {
 public:
  NativeRecording(Recorder& owner, Owned recording)
      : owner_(owner), replay_scratch_(owner.device), recording_(std::move(recording)) {}

  /// False if the backend declines.
  bool add(const Step& step) {
    if (!step.is_job) return false;
    scratch_in_use_ = 0;
    plugin::Reply reply;
    const Status status = step.run(owner_.device, {recording_->stream(), this}, reply.message());
    if (!owner_.device.check(status, reply, step.operation)) return false;
    step.for_each_operand([&](Storage& storage, Access access) { note_use(storage, access); });
    checks_indices_ |= step.checks_indices;
    work_.bytes += step.measured.bytes;
    work_.flops += step.measured.flops;
    return true;
  }

  /// One step for all that were added, or nothing if the backend declines.
  std::optional<Step> finish() {
    plugin::Reply reply;
    if (!owner_.device.check(recording_->finish(reply.message()), reply, "recording")) return {};
    is_finished_ = true;
    const auto run = [self = shared_from_this()](DeviceState& /*device*/, const JobContext& context,
                                                 Message* message) {
      return self->recording_->replay(context.stream, message);
    };
    const auto refuse = [] {
      detail::fail<std::runtime_error>("replay: the backend declined, which it must not");
    };
    Step step{"replay", {}, run, refuse, false, checks_indices_, work_};
    for (const auto& [storage, access] : std::exchange(uses_, {}))
      step.operands.push_back({storage, access});
    return step;
  }

  /// Steps run one after another, so they share their scratch memory.
  Status allocate(std::uint64_t bytes, void** handle, Message* message) noexcept override {
    if (is_finished_) return replay_scratch_.allocate(bytes, handle, message);
    return plugin::guard(message, [&] {
      const auto unused = scratch_.begin() + scratch_in_use_;
      auto block = std::find_if(unused, scratch_.end(),
                                [&](const Scratch& each) { return each.bytes >= bytes; });
      if (block == scratch_.end()) {
        const Storage::Ptr storage = Storage::allocate(owner_.device, nullptr, bytes);
        owner_.keep(*storage);
        note_use(*storage, Access::write);
        block = scratch_.insert(block, {storage->handle, bytes});
      }
      *handle = block->handle;
      std::swap(*block, scratch_[scratch_in_use_++]);
      return Status::ok;
    });
  }

 private:
  struct Scratch {
    void* handle;
    std::uint64_t bytes;
  };

  void note_use(Storage& storage, Access access) {
    Access& known = uses_.try_emplace(&storage, access).first->second;
    if (access == Access::write) known = access;
  }

  Recorder& owner_;  ///< Only until it is finished.
  bool is_finished_ = false;
  detail::Scratch replay_scratch_;
  Owned recording_;
  std::map<Storage*, Access> uses_;
  bool checks_indices_ = false;
  detail::Work work_;
  std::vector<Scratch> scratch_;
  std::ptrdiff_t scratch_in_use_ = 0;  ///< The first blocks, by the present step.
};

/// Replaces each sequence of steps that the backend takes with one.
void record_natively(Recorder& recorder, IRecorder& backend) {
  std::vector<Step> steps = std::exchange(recorder.steps, {});
  for (auto first = steps.begin(); first != steps.end();) {
    plugin::Reply reply;
    IRecording* begun = nullptr;
    auto end = first;
    std::optional<Step> joined;
    if (first->is_job &&
        recorder.device.check(backend.begin(&begun, reply.message()), reply, "recording")) {
      const auto recording = std::make_shared<NativeRecording>(recorder, Owned(begun, release));
      while (end != steps.end() && recording->add(*end)) ++end;
      if (end != first) joined = recording->finish();
    }
    if (joined) {
      recorder.steps.push_back(std::move(*joined));
      first = end;
    }
    // The step that ended the sequence stays as it is.
    if (end != steps.end()) ++end;
    for (; first != end; ++first) recorder.steps.push_back(std::move(*first));
  }
}

}  // namespace

Recording record(Device device, const std::function<void()>& function) {
  detail::refuse_recording("start another recording");
  const auto state = std::make_shared<detail::RecordingState>(device.state());
  {
    const detail::RecordingScope scope(state.get());
    function();
  }
  if (auto* const backend = device.extension<IRecorder>()) {
    if (detail::is_profiling()) state->separate_steps = state->steps;
    record_natively(*state, *backend);
  }
  return Recording(state);
}

void call_in_order(Device device, std::function<void()> function) {
  Recorder* const recorder = detail::RecordingScope::current();
  if (recorder == nullptr) return function();
  recorder->add_call(device.state(), "call_in_order", std::move(function));
}

const detail::RecordingState& Recording::state() const {
  if (!state_) detail::fail("the recording is undefined: it was default-constructed or moved from");
  return *state_;
}

Device Recording::device() const { return Device(state().device); }

void Recording::replay(const Stream& stream) const {
  if (stream.defined() && stream.device() != device()) {
    detail::fail("replay: the stream is of {}, and the recording is of {}", stream.device().name(),
                 device().name());
  }
  const StreamScope scope(stream);
  const bool is_by_op = detail::is_profiling() && !state().separate_steps.empty();
  for (const Step& step : is_by_op ? state().separate_steps : state().steps) {
    if (Recorder* const outer = detail::RecordingScope::current()) {
      outer->add(state_->device, step);
    } else if (!detail::run_now(state_->device, step, step.operation)) {
      step.otherwise();
    }
  }
}

}  // namespace tenon
