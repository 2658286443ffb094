#include "driver.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "stream.hpp"

namespace tenon::opencl {
namespace {

constexpr gpu::SourceFile prelude_file[] = {
#include "embedded/prelude.inc"
};

std::string build_options(const Hardware& hardware) {
  const auto floats = hardware.info<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  const bool can_round = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  // Some compilers print their warnings, or a count of them.
  return std::string("-cl-std=CL1.2 -w") +
         (can_round ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

bool has_extension(const Hardware& hardware, const char* name) {
  return hardware.info<std::string>(CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
}

std::size_t max_group_size(const Hardware& hardware) {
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

class Kernel final : public gpu::Kernel {
 public:
  Kernel(cl_device_id device, cl_program built, const gpu::Program& program)
      : gpu::Kernel(program.group_size),
        device_(device),
        kernel_(TENON_CL_CREATE(clCreateKernel, built, program.entry.c_str())) {}

  std::uint32_t max_threads() const override {
    return static_cast<std::uint32_t>(TENON_CL_QUERY(
        std::size_t, clGetKernelWorkGroupInfo, kernel_.get(), device_, CL_KERNEL_WORK_GROUP_SIZE));
  }

  void launch(IStream& stream, std::uint32_t groups, std::span<void* const> buffers,
              std::span<const std::byte> arguments) override {
    auto& queue = static_cast<Queue&>(stream);
    const Owned<cl_mem> constants = queue.argument_buffers().get(arguments);
    const std::lock_guard guard(mutex_);
    cl_kernel kernel = kernel_.get();
    cl_uint position = 0;
    for (void* const& buffer : buffers) {
      TENON_CL_CALL(clSetKernelArg, kernel, position++, sizeof(cl_mem), &buffer);
    }
    cl_mem last = constants.get();
    TENON_CL_CALL(clSetKernelArg, kernel, position, sizeof(cl_mem), &last);
    const std::size_t group = group_size();
    const std::size_t threads = groups * group;
    TENON_CL_ENQUEUE(queue, clEnqueueNDRangeKernel, kernel, 1, nullptr, &threads, &group);
  }

 private:
  cl_device_id device_;
  Owned<cl_kernel> kernel_;
  std::mutex mutex_;  ///< Held from setting the arguments until they are queued.
};

class Driver final : public gpu::Driver {
 public:
  explicit Driver(const Hardware& hardware) : hardware_(hardware) {}

  gpu::Abilities abilities() const override { return abilities_of(hardware_); }

  // Drivers align their own buffers, but may use a program's memory (CL_MEM_USE_HOST_PTR) in place.
  int alignment_of(void* memory) const override {
    const auto address = reinterpret_cast<std::uintptr_t>(
        TENON_CL_QUERY(void*, clGetMemObjectInfo, static_cast<cl_mem>(memory), CL_MEM_HOST_PTR));
    return static_cast<int>(std::gcd(address, 16U));
  }

  std::string_view prelude() const override { return prelude_file[0].text; }
  std::string identity() const override { return hardware_.identity + build_options(hardware_); }

  std::unique_ptr<gpu::Kernel> compile(const gpu::Program& program,
                                       std::string* binary) const override {
    const char* text = program.text.c_str();
    const Owned<cl_program> built =
        TENON_CL_CREATE(clCreateProgramWithSource, hardware_.context.get(), 1, &text, nullptr);
    const cl_int code = build(built.get());
    const std::string operation = "clBuildProgram of " + program.description;
    if (code == CL_BUILD_PROGRAM_FAILURE) {
      throw gpu::CompileError(describe_error(code, operation),
                              TENON_CL_QUERY(std::string, clGetProgramBuildInfo, built.get(),
                                             hardware_.id, CL_PROGRAM_BUILD_LOG));
    }
    check(code, operation);
    if (binary != nullptr) *binary = binary_of(built.get());
    return std::make_unique<Kernel>(hardware_.id, built.get(), program);
  }

  std::unique_ptr<gpu::Kernel> load(const gpu::Program& program,
                                    const std::string& binary) const override {
    const std::size_t size = binary.size();
    const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
    const Owned<cl_program> built =
        TENON_CL_CREATE(clCreateProgramWithBinary, hardware_.context.get(), 1, &hardware_.id, &size,
                        &data, nullptr);
    check(build(built.get()), "clBuildProgram");
    return std::make_unique<Kernel>(hardware_.id, built.get(), program);
  }

 private:
  cl_int build(cl_program program) const {
    return clBuildProgram(program, 1, &hardware_.id, build_options(hardware_).c_str(), nullptr,
                          nullptr);
  }

  const Hardware& hardware_;
};

}  // namespace

gpu::Abilities abilities_of(const Hardware& hardware) {
  const bool has_64_bits = hardware.info<std::string>(CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
                           has_extension(hardware, "cles_khr_int64");
  return {.has_compiler = has_64_bits &&
                          hardware.info<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE &&
                          hardware.info<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) != CL_FALSE,
          .has_f64 = has_extension(hardware, "cl_khr_fp64"),
          .compute_units = hardware.info<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS),
          .max_group_size = static_cast<std::uint32_t>(max_group_size(hardware)),
          .max_groups = UINT32_MAX,  // OpenCL limits only the number of threads, to a `size_t`.
          .max_shared_bytes = hardware.info<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
          .max_argument_bytes = hardware.info<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)};
}

std::unique_ptr<const gpu::Driver> make_driver(const Hardware& hardware) {
  return std::make_unique<Driver>(hardware);
}

}  // namespace tenon::opencl
