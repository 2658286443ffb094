// PROGRAM [DEVICE [TEXT]]: Tenon's transfers and copies beside an API's bare calls, taking turns.
// With TEXT, only the cases that have it in their name.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <tenon/tenon.hpp>

namespace tenon::bench {

/// Each call's work is done once the device's default stream is.
class BareApi {
 public:
  virtual ~BareApi() = default;

  /// Makes two buffers on the device that hold `values`. No transfer is larger.
  virtual void prepare(const Tensor& values) = 0;

  /// Of as many bytes as `host` has, in memory of its kind.
  virtual void upload(const Tensor& host) = 0;
  virtual void download(const Tensor& host) = 0;

  virtual void copy(std::size_t bytes) = 0;
};

using BareApiMaker = std::function<std::unique_ptr<BareApi>(Device)>;

/// Returns the program's status.
int time_moves(int argc, char** argv, const char* backend, const BareApiMaker& make);

}  // namespace tenon::bench
