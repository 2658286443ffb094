// A process that is short of memory, threads or stack. Each case runs alone, on 16 threads.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "support/catch.hpp"
#include "support/stack.hpp"
#include "tenon/plugin/compute.hpp"
#include "tenon/plugin/errors.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// Lowers a limit while it lives.
class Limit {
 public:
  Limit(decltype(RLIMIT_AS) resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{value, before_.rlim_max};
    REQUIRE(setrlimit(resource, &lowered) == 0);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  decltype(RLIMIT_AS) resource_;
  rlimit before_{};
};

rlim_t address_space() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * getpagesize();
}

std::int64_t threads_of_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// A long job that needs no memory, and no threads before it runs.
class LongJob {
 public:
  bool works() {
    fill(tensor_, ++value_);
    add(tensor_, tensor_, {.out = tensor_});
    const std::span<float> values = tensor_.span<float>();
    return std::count(values.begin(), values.end(), 2.0F * value_) == std::ssize(values);
  }

  /// Whether the threads that could not start are started once they can.
  bool recovers() {
    for (int attempt = 0; attempt < 1000 && threads_of_process() < 16; ++attempt) {
      parallel_for(16, 1, [](std::int64_t /*begin*/, std::int64_t /*end*/) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      });
    }
    return threads_of_process() == 16 && works();
  }

 private:
  Tensor tensor_ = empty({1 << 21});
  float value_ = 0;
};

/// The bytes of stack that `work` uses, on a new thread.
std::int64_t stack_used(std::function<void()> work) {
  constexpr unsigned char paint = 0xA5;
  // Far more than 128 KiB is painted, so that an overflow is measured and harms nothing.
  std::vector<unsigned char> stack(1 << 20, paint);
  run_on_stack(stack.size(), std::move(work), stack.data());
  return stack.end() -
         std::find_if(stack.begin(), stack.end(), [](auto byte) { return byte != paint; });
}

}  // namespace

TEST_CASE("ops work with no memory for threads, or for only some", "[.][little_memory]") {
  LongJob job;
  for (const rlim_t free_bytes : {1 << 20, 30 << 20}) {
    bool worked = false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Until it tries again.
    {
      const Limit limit(RLIMIT_AS, address_space() + free_bytes);
      worked = job.works();
    }
    CHECK(worked);
    CHECK(threads_of_process() < 16);
  }
  CHECK(job.recovers());
}

TEST_CASE("ops work in a process that may start no thread", "[.][little_threads]") {
  LongJob job;
  // The limit does not bind root.
  if (getuid() == 0) REQUIRE(setuid(65534) == 0);
  {
    const Limit limit(RLIMIT_NPROC, 1);
    CHECK(job.works());
    CHECK(threads_of_process() == 1);
  }
  CHECK(job.recovers());
}

TEST_CASE("the deepest job takes half of a stack of 128 KiB", "[.][little_stack]") {
  // A program whose operands the copy engine transposes, and whose ends need padded conversions.
  const Tensor input = full({33, 35}, 2, DType::f8_e4m3);
  const Tensor output = empty({35, 66}, DType::f8_e5m2);
  const std::int64_t extents[] = {35, 33};
  const std::int64_t strides[2][2] = {{1, 35}, {66, 2}};
  const Elements read{input.dtype(), input.bitcast(DType::u8).data<std::uint8_t>(), 0, strides[0]};
  const Instruction program[] = {{Opcode::load, DType::f64, {}, DType::f64, 0},
                                 {Opcode::power, DType::f64, {0, 0}, DType::f64, 0}};
  const MapJob job{
      .context = {},
      .shape = {2, extents},
      .output = {output.dtype(), output.bitcast(DType::u8).data<std::uint8_t>(), 0, strides[1]},
      .input_count = 1,
      .instruction_count = 2,
      .inputs = &read,
      .instructions = program};
  auto* const ops = Device().extension<IElementwise>();
  plugin::Reply reply;
  const auto run = [&] { ops->map(&job, reply.message()); };
  CHECK(stack_used(run) - stack_used([] {}) < 64 << 10);
  CHECK(output.select(1, 64).to_vector<int>() == std::vector(35, 4));
}

}  // namespace tenon::test
