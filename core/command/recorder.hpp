// Keeps commands for later, and the memory that they use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "device/profiling.hpp"
#include "storage/storage.hpp"
#include "tenon/plugin/compute.hpp"

namespace tenon::detail {

struct Operand {
  Storage* storage;
  Access access;
};

/// A recorded command of any type. It is a command too.
struct Step {
  void for_each_operand(auto visit) const {
    for (const Operand& operand : operands) visit(*operand.storage, operand.access);
  }
  Work work() const { return measured; }

  const char* operation;
  std::vector<Operand> operands;
  std::function<Status(DeviceState&, const JobContext&, Message*)> run;
  std::function<void()> otherwise;  ///< Does the work if the device declines.
  bool is_job = true;               ///< So that a backend's own recording can take it.
  bool checks_indices = false;
  Work measured{};
};

class Recorder {
 public:
  explicit Recorder(DeviceState& target) : device(target) {}

  /// Throws unless `where` is the recording's device.
  void add(const DeviceState& where, Step step);

  /// For work that is not the same at each replay. `work` keeps its own tensors alive.
  void add_call(const DeviceState& where, const char* operation, std::function<void()> work);

  /// Keeps `storage` alive for as long as the recording.
  void keep(Storage& storage);

  /// Lets later results reuse `storage`, which is new, once the program has dropped it.
  void add_temporary(Storage& storage, std::uint64_t bytes);

  /// Such a storage, or null. The caller must write all of it before any step reads it.
  Storage::Ptr reuse_temporary(std::uint64_t bytes);

  DeviceState& device;
  std::vector<Step> steps;

 private:
  std::map<const Storage*, Storage::Ptr> storages_;
  std::map<std::uint64_t, std::vector<Storage*>> temporaries_;  ///< By size.
};

}  // namespace tenon::detail
