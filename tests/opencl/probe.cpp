// opencl_probe STEP...
//
// Takes each step in turn in a fresh process, and prints what it finds or the error that it meets.
#include <CL/cl.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <map>
#include <numeric>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>
#include <thread>

namespace {

using namespace tenon;

/// Answers that replace the driver's, so that one device can stand for others.
std::map<cl_device_info, std::string> disguise;

bool finishes_early = false;

template <class Value>
void pretend(cl_device_info name, const Value& value) {
  disguise[name].assign(reinterpret_cast<const char*>(&value), sizeof value);
}

void pretend_to_be_a_card() {
  pretend(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU});
  pretend(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{CL_FALSE});
  pretend(CL_DEVICE_MAX_WORK_GROUP_SIZE, std::size_t{48});
  pretend(CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong{64} << 20);
  pretend(CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{32} << 20);
}

int loaded_libraries() {
  int count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* sum) { return ++*static_cast<int*>(sum), 0; }, &count);
  return count;
}

void check_for_drivers() {
  const int before = loaded_libraries();
  cl_uint platforms = 0;
  clGetPlatformIDs(0, nullptr, &platforms);
  std::cout << (loaded_libraries() > before ? "no driver was loaded\n" : "a driver was loaded\n");
}

/// Uploads a matrix, has `through` transpose and widen it, and downloads it from `last`.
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

void transpose(const char* name, std::int64_t side) { transpose(device(name), device(name), side); }

/// Prints the sum of a product of ones, which takes a tile and a team of whatever size is allowed.
void multiply(DType dtype) {
  const Device opened = device("opencl");
  const Tensor ones = full({70, 70}, 1, dtype).to(opened);
  const int total = sum(matmul(ones, ones)).to_vector<int>()[0];
  std::cout << total << ", " << opened.fallback_count() << " fallbacks\n";
}

void describe_device() {
  const Device found = device("opencl");
  const MemoryTraits& pinned = *found.memory_resource(MemoryKind::pinned)->traits();
  std::cout << "auto is " << device("auto") << ", with"
            << (pinned.bandwidth == BandwidthClass::low ? " a bus\n" : " no bus\n");
}

void hoard(std::int64_t mebibytes) {
  for (std::vector<Tensor> kept; kept.size() < 10;) {
    kept.push_back(empty({mebibytes << 20}, DType::u8, device("opencl")));
  }
}

struct OutlivesMain {
  ~OutlivesMain() { std::cout << (copied.done() ? "finished\n" : "unfinished\n"); }

  Tensor tensor = empty({512, 512}, DType::f16, device("opencl"));
  Event copied;
};

void leave_work_queued() {
  const Device opened = device("opencl");
  std::thread([&] {
    static OutlivesMain global;
    const Tensor source = empty({512, 512}, DType::f32, opened).transpose();
    const Stream stream(opened);
    for (int i = 0; i < 8; ++i) global.copied = copy_async(source, global.tensor, stream);
  }).join();
}

/// The child takes the remaining steps, and its parent then takes them too.
void fork_with_work_queued() {
  const Device opened = device("opencl");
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
  const auto handler = +[](int /*signal*/) {};
  const int handled[] = {SIGINT, SIGTERM, SIGUSR1, SIGFPE, SIGSEGV};
  for (const int signal : handled) static_cast<void>(std::signal(signal, handler));
  transpose("opencl", 3);
  int replaced = std::signal(SIGQUIT, SIG_DFL) != SIG_DFL ? 1 : 0;
  for (const int signal : handled) replaced += std::signal(signal, SIG_DFL) != handler ? 1 : 0;
  std::cout << replaced << " handlers were replaced\n";
}

void run_on_small_stack() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  const auto work = [](void* /*argument*/) -> void* {
    transpose("opencl", 3);
    const Tensor row = full({1 << 20}, 1, DType::f32).to(device("opencl"));
    const Tensor product = matmul(row.view({16, -1}), row.view({-1, 16}) + 1);
    std::cout << sum(row).to_vector<int>()[0] << ' ' << product.to_vector<int>()[0] << '\n';
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, work, nullptr) == 0) pthread_join(thread, nullptr);
}

void take_step(std::string_view step) {
  if (step == "as-rusticl") return static_cast<void>(finishes_early = true);
  if (step == "fork") return fork_with_work_queued();
  if (step == "signals") return keep_signal_handlers();
  if (step == "small-stack") return run_on_small_stack();
  if (step == "as-card") return pretend_to_be_a_card();
  if (step == "as-1.1") return pretend(CL_DEVICE_VERSION, "OpenCL 1.1 old");
  if (step == "as-other-driver") return pretend(CL_DRIVER_VERSION, "0.0");
  if (step == "as-without-compiler") return pretend(CL_DEVICE_COMPILER_AVAILABLE, cl_bool{});
  if (step == "as-without-f64") return pretend(CL_DEVICE_EXTENSIONS, "cl_khr_icd");
  if (step == "multiply-f32") return multiply(DType::f32);
  if (step == "multiply-f64") return multiply(DType::f64);
  if (step == "cpu") return transpose("cpu", 3);
  if (step == "small") return transpose("opencl", 3);
  if (step == "large") return transpose("opencl", 1100);
  if (step == "second") return transpose(device("opencl:0"), device("opencl:1"), 3);
  if (step == "drivers") return check_for_drivers();
  if (step == "describe") return describe_device();
  if (step == "hoard-20") return hoard(20);
  if (step == "hoard-40") return hoard(40);
  if (step == "leave-work") return leave_work_queued();
  throw std::logic_error("unknown step");
}

}  // namespace

// NOLINTNEXTLINE(readability-*): OpenCL's names.
extern "C" __attribute__((visibility("default"))) cl_int clGetDeviceInfo(
    cl_device_id device, cl_device_info name, std::size_t size, void* value, std::size_t* needed) {
  const auto answer = disguise.find(name);
  if (answer == disguise.end()) {
    const auto real = reinterpret_cast<decltype(&clGetDeviceInfo)>(dlsym(RTLD_NEXT, __func__));
    return real(device, name, size, value, needed);
  }
  if (needed != nullptr) *needed = answer->second.size();
  if (value != nullptr) answer->second.copy(static_cast<char*>(value), size);
  return CL_SUCCESS;
}

// NOLINTNEXTLINE(readability-*): OpenCL's names.
extern "C" __attribute__((visibility("default"))) cl_int clFinish(cl_command_queue queue) {
  if (finishes_early) return clFlush(queue);
  return reinterpret_cast<decltype(&clFinish)>(dlsym(RTLD_NEXT, __func__))(queue);
}

int main(int argc, char** argv) {
  alarm(120);  // A hang fails its own case.
  std::cout << std::unitbuf;
  for (const std::string_view step : std::span(argv + 1, argv + argc)) {
    try {
      take_step(step);
    } catch (const std::bad_alloc& error) {
      std::cout << "bad_alloc: " << error.what() << '\n';
    } catch (const std::runtime_error& error) {
      std::cout << "runtime_error: " << error.what() << '\n';
    }
  }
}
