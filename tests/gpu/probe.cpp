#include "gpu/probe.hpp"

#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <numeric>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>
#include <thread>

#include "support/stack.hpp"

namespace tenon::test {

int loaded_libraries() {
  int count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* sum) { return ++*static_cast<int*>(sum), 0; }, &count);
  return count;
}

void transpose(Device through, Device last, std::int64_t side) {
  std::vector<int> values(side * side);
  std::iota(values.begin(), values.end(), 0);
  const Tensor turned = from_values(values, {side, side}, through).transpose().to(DType::i64);
  const std::vector<std::int64_t> result = turned.to(last).to_vector<std::int64_t>();
  bool is_right = true;
  for (std::int64_t i = 0; i < side * side; ++i)
    is_right &= result[i] == i % side * side + i / side;
  std::cout << (is_right ? "right" : "wrong") << ", " << last.fallback_count() << " fallbacks\n";
}

namespace {

void transpose_on(const char* name, std::int64_t side) {
  transpose(device(name), device(name), side);
}

/// Prints the sum of a product of ones, which takes a tile and a team of whatever size is allowed.
void multiply(DType dtype) {
  const Device opened = device(tested_backend);
  const Tensor ones = full({70, 70}, 1, dtype).to(opened);
  const int total = sum(matmul(ones, ones)).to_vector<int>()[0];
  std::cout << total << ", " << opened.fallback_count() << " fallbacks\n";
}

void describe_device() {
  const Device found = device(tested_backend);
  const MemoryTraits& pinned = *found.memory_resource(MemoryKind::pinned)->traits();
  std::cout << "auto is " << device("auto") << ", with"
            << (pinned.bandwidth == BandwidthClass::low ? " a bus\n" : " no bus\n");
}

void hoard(std::int64_t mebibytes) {
  for (std::vector<Tensor> kept; kept.size() < 10;) {
    kept.push_back(empty({mebibytes << 20}, DType::u8, device(tested_backend)));
  }
}

struct OutlivesMain {
  ~OutlivesMain() { std::cout << (copied.done() ? "finished\n" : "unfinished\n"); }

  Tensor tensor = empty({512, 512}, DType::f16, device(tested_backend));
  Event copied;
};

void leave_work_queued() {
  const Device opened = device(tested_backend);
  std::thread([&] {
    static OutlivesMain global;
    const Tensor source = empty({512, 512}, DType::f32, opened).transpose();
    const Stream stream(opened);
    for (int i = 0; i < 8; ++i) global.copied = copy_async(source, global.tensor, stream);
  }).join();
}

/// The child takes the remaining steps, and its parent then takes them too.
void fork_with_work_queued() {
  const Device opened = device(tested_backend);
  const Stream stream(opened);
  const Tensor pinned = zeros({1 << 20}, DType::u8, {}, opened.memory_resource(MemoryKind::pinned));
  const Tensor remote = empty({1 << 20}, DType::u8, opened, opened.backend_resource());
  const Event sent = copy_async(pinned, remote, stream);
  if (fork() == 0) {
    alarm(20);
    return;
  }
  int status = 0;
  wait(&status);
  std::cout << "the child's status is " << status << '\n';
}

void keep_signal_handlers() {
  static_cast<void>(std::signal(SIGQUIT, SIG_DFL));  // A shell's background jobs ignore it.
  const auto handler = +[](int /*signal*/) {};
  const int handled[] = {SIGINT, SIGTERM, SIGUSR1, SIGFPE, SIGSEGV};
  for (const int signal : handled) static_cast<void>(std::signal(signal, handler));
  transpose_on(tested_backend, 3);
  int replaced = std::signal(SIGQUIT, SIG_DFL) != SIG_DFL ? 1 : 0;
  for (const int signal : handled) replaced += std::signal(signal, SIG_DFL) != handler ? 1 : 0;
  std::cout << replaced << " handlers were replaced\n";
}

void run_on_small_stack() {
  run_on_stack(128 << 10, [] {
    transpose_on(tested_backend, 3);
    const Tensor row = full({1 << 20}, 1, DType::f32).to(device(tested_backend));
    const Tensor product = matmul(row.view({16, -1}), row.view({-1, 16}) + 1);
    std::cout << sum(row).to_vector<int>()[0] << ' ' << product.to_vector<int>()[0] << '\n';
  });
}

void take_step(std::string_view step) {
  if (step == "fork") return fork_with_work_queued();
  if (step == "signals") return keep_signal_handlers();
  if (step == "small-stack") return run_on_small_stack();
  if (step == "multiply-f32") return multiply(DType::f32);
  if (step == "multiply-f64") return multiply(DType::f64);
  if (step == "cpu") return transpose_on("cpu", 3);
  if (step == "small") return transpose_on(tested_backend, 3);
  if (step == "large") return transpose_on(tested_backend, 1100);
  if (step == "describe") return describe_device();
  if (step == "hoard-20") return hoard(20);
  if (step == "hoard-40") return hoard(40);
  if (step == "leave-work") return leave_work_queued();
  take_backend_step(step);
}

}  // namespace
}  // namespace tenon::test

int main(int argc, char** argv) {
  alarm(120);  // A hang fails its own case.
  std::cout << std::unitbuf;
  for (const std::string_view step : std::span(argv + 1, argv + argc)) {
    try {
      tenon::test::take_step(step);
    } catch (const std::bad_alloc& error) {
      std::cout << "bad_alloc: " << error.what() << '\n';
    } catch (const std::runtime_error& error) {
      std::cout << "runtime_error: " << error.what() << '\n';
    }
  }
}
