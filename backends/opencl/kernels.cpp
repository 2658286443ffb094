#include "kernels.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <stdexcept>
#include <vector>

#include "gpu/source.hpp"

namespace tenon::opencl {
namespace {

constexpr const char* prelude =
#include "embedded/prelude.cl.inc"
    ;

// Some compilers print their warnings, or a count of them.
constexpr const char* build_options = "-cl-std=CL1.2 -w";

constexpr std::size_t preferred_group_size = 256;

/// A driver's compiler runs on the calling thread. It must neither meet that thread's
/// floating-point mode nor leave flags in it.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);  // NOLINT(performance-no-int-to-ptr): the macro's.
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

std::filesystem::path cache_folder(IHost& host) {
  const std::filesystem::path shared = host.cache_folder();
  return shared.empty() ? shared : shared / "opencl";
}

std::size_t largest_group(const Hardware& hardware) {
  std::vector<std::size_t> sides(hardware.info<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  TENON_CL_CALL(clGetDeviceInfo, hardware.id, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                sides.size() * sizeof sides[0], sides.data(), nullptr);
  return std::min(sides[0], hardware.info<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

/// Empty if the driver gives none.
std::string binary_of(cl_program program) try {
  std::string binary(
      TENON_CL_QUERY(std::size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES), '\0');
  char* data = binary.data();
  TENON_CL_CALL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
  return binary;
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

bool can_run_kernels(const Hardware& hardware) {
  const bool has_64_bits =
      hardware.info<std::string>(CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
      hardware.info<std::string>(CL_DEVICE_EXTENSIONS).find("cles_khr_int64") != std::string::npos;
  return has_64_bits && hardware.info<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE &&
         hardware.info<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) != CL_FALSE &&
         hardware.info<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE) >= gpu::most_shared_bytes &&
         hardware.info<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) >=
             sizeof(gpu::Arguments) + 2 * sizeof(cl_ulong);
}

Kernels::Kernels(const Hardware& hardware, IHost& host)
    : hardware_(hardware), host_(host), cache_(cache_folder(host)) {}

void Kernels::launch(const gpu::Launch& launch, std::initializer_list<cl_mem> buffers,
                     Queue& queue) {
  std::unique_lock lookup(mutex_);
  Build& build = builds_[launch.variant];
  lookup.unlock();

  const std::lock_guard guard(build.mutex);
  if (!build.kernel) make(launch.variant, build);
  cl_kernel kernel = build.kernel.get();
  cl_uint position = 0;
  for (cl_mem buffer : buffers) {
    TENON_CL_CALL(clSetKernelArg, kernel, position++, sizeof(cl_mem), &buffer);
  }
  TENON_CL_CALL(clSetKernelArg, kernel, position, sizeof launch.arguments, &launch.arguments);
  const std::size_t group = build.group_size;
  const std::size_t threads = launch.groups(build.group_size) * group;
  TENON_CL_ENQUEUE(queue, clEnqueueNDRangeKernel, kernel, 1, nullptr, &threads, &group);
}

void Kernels::make(const gpu::Variant& variant, Build& build) const {
  const DefaultFloatEnvironment environment;
  // A kernel that needs many registers may allow fewer threads than its device does.
  std::size_t allowed = std::min(preferred_group_size, largest_group(hardware_));
  Owned<cl_kernel> kernel;
  do {
    build.group_size = static_cast<std::uint32_t>(std::bit_floor(allowed));
    kernel = load_or_compile(variant, build.group_size);
    allowed = TENON_CL_QUERY(std::size_t, clGetKernelWorkGroupInfo, kernel.get(), hardware_.id,
                             CL_KERNEL_WORK_GROUP_SIZE);
  } while (allowed != 0 && allowed < build.group_size);
  build.kernel = std::move(kernel);
}

Owned<cl_kernel> Kernels::load_or_compile(const gpu::Variant& variant,
                                          std::uint32_t group_size) const {
  const std::string source = gpu::source_of(variant, group_size, prelude);
  const std::string key = hardware_.identity + build_options + '\n' + source;
  const std::string name = gpu::describe(variant);
  const char* const entry = gpu::entry_of(variant.kernel);

  if (const std::optional<std::string> binary = cache_.load(key)) {
    try {
      Owned<cl_kernel> kernel = TENON_CL_CREATE(clCreateKernel, load(*binary).get(), entry);
      log(LogLevel::debug, "loaded " + name);
      return kernel;
    } catch (const std::runtime_error& error) {
      log(LogLevel::info, "the driver refused the cached " + name + ": " + error.what());
    }
  }
  const Owned<cl_program> program = compile(source, name);
  log(LogLevel::debug, "compiled " + name);
  if (!cache_.folder().empty()) {
    const std::string binary = binary_of(program.get());
    if (!binary.empty() && !cache_.store(key, binary)) {
      log(LogLevel::info, "cannot keep compiled kernels in " + cache_.folder().string());
    }
  }
  return TENON_CL_CREATE(clCreateKernel, program.get(), entry);
}

Owned<cl_program> Kernels::load(const std::string& binary) const {
  const std::size_t size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<cl_program> program = TENON_CL_CREATE(clCreateProgramWithBinary, hardware_.context.get(), 1,
                                              &hardware_.id, &size, &data, nullptr);
  TENON_CL_CALL(clBuildProgram, program.get(), 1, &hardware_.id, build_options, nullptr, nullptr);
  return program;
}

Owned<cl_program> Kernels::compile(const std::string& source, const std::string& name) const {
  const char* text = source.c_str();
  Owned<cl_program> program =
      TENON_CL_CREATE(clCreateProgramWithSource, hardware_.context.get(), 1, &text, nullptr);
  const cl_int code =
      clBuildProgram(program.get(), 1, &hardware_.id, build_options, nullptr, nullptr);
  if (code == CL_BUILD_PROGRAM_FAILURE) {
    // Too long for an error's message.
    log(LogLevel::error,
        "the compiler says: " + TENON_CL_QUERY(std::string, clGetProgramBuildInfo, program.get(),
                                               hardware_.id, CL_PROGRAM_BUILD_LOG));
  }
  check(code, "clBuildProgram of " + name);
  return program;
}

}  // namespace tenon::opencl
