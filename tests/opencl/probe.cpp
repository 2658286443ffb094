// The steps of gpu/probe.hpp that only opencl has.
#include "gpu/probe.hpp"

#include <CL/cl.h>
#include <dlfcn.h>

#include <iostream>
#include <map>
#include <tenon/tenon.hpp>

const char* const tenon::test::tested_backend = "opencl";

namespace {

using tenon::test::loaded_libraries;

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

void check_for_drivers() {
  const int before = loaded_libraries();
  cl_uint platforms = 0;
  clGetPlatformIDs(0, nullptr, &platforms);
  std::cout << (loaded_libraries() > before ? "no driver was loaded\n" : "a driver was loaded\n");
}

}  // namespace

void tenon::test::take_backend_step(std::string_view step) {
  if (step == "as-rusticl") return static_cast<void>(finishes_early = true);
  if (step == "as-card") return pretend_to_be_a_card();
  if (step == "as-1.1") return pretend(CL_DEVICE_VERSION, "OpenCL 1.1 old");
  if (step == "as-other-driver") return pretend(CL_DRIVER_VERSION, "0.0");
  if (step == "as-without-compiler") return pretend(CL_DEVICE_COMPILER_AVAILABLE, cl_bool{});
  if (step == "as-without-f64") return pretend(CL_DEVICE_EXTENSIONS, "cl_khr_icd");
  if (step == "second") return transpose(device("opencl:0"), device("opencl:1"), 3);
  if (step == "drivers") return check_for_drivers();
  throw std::logic_error("unknown step");
}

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
