#include "api.hpp"

#include "tenon/plugin/errors.hpp"

namespace tenon::opencl {
namespace {

/// The errors of OpenCL 1.2 that this backend's calls can meet.
const char* name_of_error(cl_int code) {
#define TENON_NAME(error) \
  case error: return #error
  switch (code) {
    TENON_NAME(CL_DEVICE_NOT_FOUND);
    TENON_NAME(CL_DEVICE_NOT_AVAILABLE);
    TENON_NAME(CL_COMPILER_NOT_AVAILABLE);
    TENON_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    TENON_NAME(CL_OUT_OF_RESOURCES);
    TENON_NAME(CL_OUT_OF_HOST_MEMORY);
    TENON_NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
    TENON_NAME(CL_MEM_COPY_OVERLAP);
    TENON_NAME(CL_BUILD_PROGRAM_FAILURE);
    TENON_NAME(CL_MAP_FAILURE);
    TENON_NAME(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    TENON_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    TENON_NAME(CL_INVALID_VALUE);
    TENON_NAME(CL_INVALID_PLATFORM);
    TENON_NAME(CL_INVALID_DEVICE);
    TENON_NAME(CL_INVALID_CONTEXT);
    TENON_NAME(CL_INVALID_QUEUE_PROPERTIES);
    TENON_NAME(CL_INVALID_COMMAND_QUEUE);
    TENON_NAME(CL_INVALID_MEM_OBJECT);
    TENON_NAME(CL_INVALID_BINARY);
    TENON_NAME(CL_INVALID_BUILD_OPTIONS);
    TENON_NAME(CL_INVALID_PROGRAM);
    TENON_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    TENON_NAME(CL_INVALID_KERNEL_NAME);
    TENON_NAME(CL_INVALID_KERNEL_DEFINITION);
    TENON_NAME(CL_INVALID_KERNEL);
    TENON_NAME(CL_INVALID_ARG_INDEX);
    TENON_NAME(CL_INVALID_ARG_VALUE);
    TENON_NAME(CL_INVALID_ARG_SIZE);
    TENON_NAME(CL_INVALID_KERNEL_ARGS);
    TENON_NAME(CL_INVALID_WORK_GROUP_SIZE);
    TENON_NAME(CL_INVALID_WORK_ITEM_SIZE);
    TENON_NAME(CL_INVALID_EVENT_WAIT_LIST);
    TENON_NAME(CL_INVALID_EVENT);
    TENON_NAME(CL_INVALID_OPERATION);
    TENON_NAME(CL_INVALID_BUFFER_SIZE);
    TENON_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    TENON_NAME(CL_INVALID_PROPERTY);
    default: return "an error of the driver's own";
  }
#undef TENON_NAME
}

}  // namespace

std::string describe_error(cl_int code, std::string_view operation) {
  return std::string(operation) + ": " + name_of_error(code) + " (" + std::to_string(code) + ")";
}

void fail(cl_int code, std::string_view operation) {
  const std::string text = describe_error(code, operation);
  switch (code) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY: throw OutOfMemory(text);
    case CL_DEVICE_NOT_AVAILABLE: throw DeviceLost(text);
    default: throw std::runtime_error(text);
  }
}

}  // namespace tenon::opencl
