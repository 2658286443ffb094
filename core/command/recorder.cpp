#include "command/recorder.hpp"

#include <algorithm>
#include <utility>

#include "support/errors.hpp"

namespace tenon::detail {

void Recorder::add(const DeviceState& where, Step step) {
  if (&where != &device) {
    fail<std::runtime_error>("record: {} is on {}, and the recording is of {}", step.operation,
                             where.name, device.name);
  }
  for (const Operand& operand : step.operands) keep(*operand.storage);
  steps.push_back(std::move(step));
}

void Recorder::add_call(const DeviceState& where, const char* operation,
                        std::function<void()> work) {
  const auto decline = [](auto&&... /*arguments*/) { return Status::declined; };
  add(where, {operation, {}, decline, std::move(work), false});
}

void Recorder::keep(Storage& storage) {
  Storage::Ptr& kept = storages_[&storage];
  if (!kept) kept = storage.share();
}

void Recorder::add_temporary(Storage& storage, std::uint64_t bytes) {
  keep(storage);
  temporaries_[bytes].push_back(&storage);
}

Storage::Ptr Recorder::reuse_temporary(std::uint64_t bytes) {
  // Only the latest are tried, so that a program that keeps every result still takes linear time.
  constexpr std::size_t max_tries = 64;
  std::vector<Storage*>& candidates = temporaries_[bytes];
  for (std::size_t age = 1; age <= std::min(candidates.size(), max_tries); ++age) {
    const auto candidate = candidates.end() - static_cast<std::ptrdiff_t>(age);
    if ((*candidate)->is_shared()) continue;
    std::rotate(candidate, candidate + 1, candidates.end());
    return candidates.back()->share();
  }
  return nullptr;
}

}  // namespace tenon::detail
