#include "backends/simulator.hpp"

#include <stdexcept>
#include <utility>

#include "tenon/plugin/errors.hpp"

namespace tenon::test {

Simulator::Simulator(std::string backend_name, const Features& offered)
    : name(std::move(backend_name)), features(offered), scheduler(offered.workers) {}

void Simulator::inject(const Injection& injection) {
  const std::lock_guard guard(mutex_);
  injection_ = injection;
}

bool Simulator::withdraw_injection() {
  const std::lock_guard guard(mutex_);
  const std::optional<Injection> left = std::exchange(injection_, std::nullopt);
  return left && left->after >= 0;
}

std::vector<std::string> Simulator::misuses() {
  const std::lock_guard guard(mutex_);
  return misuses_;
}

void Simulator::note_misuse(const std::string& what) {
  const std::lock_guard guard(mutex_);
  misuses_.push_back(what);
}

void Simulator::end_as(Status status, int device) {
  if (status == Status::device_lost) is_lost_.at(device) = true;
  if (is_lost_.at(device)) throw DeviceLost("it fell off the bus");
  if (status == Status::ok) return;
  plugin::Reply reply;
  plugin::report(reply.message(), status, "an injected failure");
  reply.raise(status);
}

std::optional<Status> Simulator::admit(Call call, int device) {
  ++counts.of(call);
  Injection outcome{call, Status::ok};
  {
    const std::lock_guard guard(mutex_);
    if (injection_ && injection_->call.value_or(call) == call && injection_->after-- <= 0) {
      outcome = *injection_;
      if (--injection_->times == 0) injection_.reset();
    }
  }
  if (outcome.status == Status::declined) return std::nullopt;
  end_as(outcome.in_queue ? Status::ok : outcome.status, device);
  return outcome.status;
}

const QueuePtr& Simulator::queue_of(const NativeStream& stream) {
  if (stream.is_destroyed) note_misuse("a stream was used after its owner destroyed it");
  return stream.queue;
}

bool Simulator::queue(Call call, NativeStream& stream, std::function<void()> work,
                      std::array<BlockPtr, 2> blocks) {
  const std::optional<Status> outcome = admit(call, stream.device);
  if (!outcome) return false;
  auto checked = [this, status = *outcome, device = stream.device, work = std::move(work),
                  blocks = std::move(blocks)] {
    end_as(status, device);
    for (const BlockPtr& block : blocks) {
      if (!block || !block->is_freed) continue;
      const char* const what = "memory was freed before the work that uses it";
      note_misuse(what);
      throw std::logic_error(what);
    }
    work();
  };
  if (scheduler.push(queue_of(stream), std::move(checked))) ++counts.idle_starts;
  return true;
}

void Simulator::wait(int device, const Point& point) {
  ++counts.host_waits;
  scheduler.wait(point);
  end_as(Status::ok, device);
}

}  // namespace tenon::test
