// The C interface of every driver. A failure is a null task or a negative time.
#include <exception>
#include <string>

#include "driver.hpp"

namespace {

std::string last_error;

template <class Result, class Call>
Result guarded(Result failure, const Call& call) noexcept {
  try {
    return call();
  } catch (const std::exception& error) {
    last_error = error.what();
    return failure;
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* bench_error() { return last_error.c_str(); }

bench::Task* bench_prepare(const bench::Job* job) {
  return guarded<bench::Task*>(nullptr, [&] { return new bench::Task(bench::prepare(*job)); });
}

double bench_time(const bench::Task* task, std::int64_t calls) {
  return guarded(-1.0, [&] { return task->time(calls); });
}

double bench_deliver(const bench::Task* task) {
  return guarded(-1.0, [&] { return task->deliver ? task->deliver() : task->time(1); });
}

void bench_release(const bench::Task* task) { delete task; }
}
#pragma GCC visibility pop
