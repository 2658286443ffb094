// The double of cuDNN's graph API: as much of it as Tenon uses, with the checks of its
// documentation. Its heuristic puts engines that lose precision first, and they refuse to run.
#include <algorithm>

#include "dnn_descriptor.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): what a cudnnHandle_t points to.
struct cudnnContext {
  CUcontext context;
  CUstream stream = nullptr;
};

namespace cuda_double {
namespace {

constexpr std::int64_t dnn_workspace_bytes = 1000;

/// In the heuristic's order.
enum Engine { winograd, atomic, unsupported, tensor_core, plain, engine_count };

template <class Body>
cudnnStatus_t dnn_call(const char* function, Needs needs, Body body) {
  switch (call(function, needs, body)) {
    case CUDA_SUCCESS: return CUDNN_STATUS_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    case CUDA_ERROR_NOT_SUPPORTED: return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
    default: return CUDNN_STATUS_EXECUTION_FAILED;
  }
}

Descriptor& descriptor_of(void* handle) { return *static_cast<Descriptor*>(handle); }

/// By the reference's tables.
cudnnBackendAttributeType_t type_of(cudnnBackendAttributeName_t name) {
  switch (name) {
    case CUDNN_ATTR_TENSOR_UNIQUE_ID:
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
    case CUDNN_ATTR_TENSOR_STRIDES:
    case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT:
    case CUDNN_ATTR_POINTWISE_AXIS:
    case CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS:
    case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES:
    case CUDNN_ATTR_CONVOLUTION_DILATIONS:
    case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS:
    case CUDNN_ATTR_CONVOLUTION_POST_PADDINGS:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS: return CUDNN_TYPE_INT64;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL:
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE:
    case CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED: return CUDNN_TYPE_BOOLEAN;
    case CUDNN_ATTR_TENSOR_DATA_TYPE:
    case CUDNN_ATTR_POINTWISE_MATH_PREC:
    case CUDNN_ATTR_MATMUL_COMP_TYPE:
    case CUDNN_ATTR_REDUCTION_COMP_TYPE:
    case CUDNN_ATTR_CONVOLUTION_COMP_TYPE: return CUDNN_TYPE_DATA_TYPE;
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA:
    case CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA: return CUDNN_TYPE_FLOAT;
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE: return CUDNN_TYPE_HANDLE;
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: return CUDNN_TYPE_VOID_PTR;
    case CUDNN_ATTR_POINTWISE_MODE: return CUDNN_TYPE_POINTWISE_MODE;
    case CUDNN_ATTR_REDUCTION_OPERATOR: return CUDNN_TYPE_REDUCTION_OPERATOR_TYPE;
    case CUDNN_ATTR_CONVOLUTION_CONV_MODE: return CUDNN_TYPE_CONVOLUTION_MODE;
    case CUDNN_ATTR_ENGINEHEUR_MODE: return CUDNN_TYPE_HEUR_MODE;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: return CUDNN_TYPE_NUMERICAL_NOTE;
    default: return CUDNN_TYPE_BACKEND_DESCRIPTOR;
  }
}

std::size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return 1;
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ? 8
                                                                                              : 4;
}

const std::vector<Descriptor>& operations_of(const Descriptor& graph) {
  return graph.children.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
}

/// The real flash engines take attention only if it also makes the logarithm of each sum.
bool has_engines(const Descriptor& graph) {
  const auto takes_logarithm = [](const Descriptor& operation) {
    return operation.type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR &&
           operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR)
                   .number(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_LOG;
  };
  return operations_of(graph).at(0).type != CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR ||
         (current_context()->architecture >= 80 &&
          std::ranges::any_of(operations_of(graph), takes_logarithm));
}

std::int64_t engine_of(const Descriptor& plan) {
  return plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
}

const Descriptor& graph_of(const Descriptor& plan) {
  return plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)
      .child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH);
}

CUresult finalize_plan(const Descriptor& plan) {
  // It compiles and loads kernels.
  if (const CUresult code = admit("cudnnPlan", Needs::unsafe); code != CUDA_SUCCESS) return code;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  queue_of(reinterpret_cast<cudnnHandle_t>(plan.number(CUDNN_ATTR_EXECUTION_PLAN_HANDLE))->stream);
  require(!plan.has(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE) ||
              (graph_of(plan).number(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED) != 0 &&
               operations_of(graph_of(plan)).size() ==
                   operations_of(plan.child(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE)
                                     .child(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH))
                       .size()),
          "a kernel cache without dynamic shapes, or of another graph");
  return engine_of(plan) == unsupported ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

/// What `cudnnBackendGetAttribute` gives, but for numbers.
std::vector<Descriptor> results_of(const Descriptor& owner, cudnnBackendAttributeName_t name) {
  if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    return {{CUDNN_BACKEND_ENGINE_DESCRIPTOR, true, owner.numbers}};
  }
  require(name == CUDNN_ATTR_ENGINEHEUR_RESULTS, "an attribute that the double lacks");
  const Descriptor& graph = owner.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  std::vector<Descriptor> results;
  for (std::int64_t engine = 0; has_engines(graph) && engine < engine_count; ++engine) {
    results.push_back({CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                       true,
                       {{CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {engine}}},
                       {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph}}}});
  }
  return results;
}

std::vector<std::int64_t> numbers_of(const Descriptor& owner, cudnnBackendAttributeName_t name) {
  if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) return {dnn_workspace_bytes};
  require(name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, "an attribute that the double lacks");
  switch (owner.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)) {
    case winograd: return {CUDNN_NUMERICAL_NOTE_WINOGRAD};
    case atomic: return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
    case tensor_core: return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
    default: return {};
  }
}

bool reads_f32(const Descriptor& operation) {
  return operation.has(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X) &&
         operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)
                 .number(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT;
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cudnn_graph.h has another
// style.

size_t cudnnGetVersion() { return 91900; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_EXECUTION_FAILED ? "CUDNN_STATUS_EXECUTION_FAILED" : "another";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  static auto& handles = *new std::deque<cudnnContext>;
  return dnn_call(__func__, Needs::unsafe,
                  [&] { *handle = &handles.emplace_back(cudnnContext{current_context()}); });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return dnn_call(__func__, Needs::context, [&] {
    require(queue_of(stream)->context == handle->context, "another device's handle");
    handle->stream = stream;
  });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, void** made) {
  return dnn_call(__func__, Needs::nothing, [&] { *made = new Descriptor{type}; });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(void* handle) {
  delete &descriptor_of(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(void* handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  return dnn_call(__func__, Needs::nothing, [&] {
    Descriptor& owner = descriptor_of(handle);
    require(!owner.is_final && type == type_of(name), "finalized, or a value of the wrong type");
    for (std::int64_t i = 0; i < count; ++i) {
      if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        owner.children[name].push_back(descriptor_of(static_cast<void* const*>(values)[i]));
        require(owner.children[name].back().is_final, "a descriptor that is not finalized");
      } else {
        std::memcpy(&owner.numbers[name].emplace_back(),
                    static_cast<const char*>(values) + i * size_of(type), size_of(type));
      }
    }
  });
}

cudnnStatus_t cudnnBackendFinalize(void* handle) {
  return dnn_call(__func__, Needs::nothing, [&] {
    Descriptor& owner = descriptor_of(handle);
    owner.is_final = true;
    if (owner.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR) {
      for (const auto name : {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES}) {
        require(owner.list(name).size() == 4 && std::ranges::min(owner.list(name)) > 0,
                "extents or strides that are not positive");
      }
    }
    return owner.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ? finalize_plan(owner)
                                                                 : CUDA_SUCCESS;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(void* handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* values) {
  return dnn_call(__func__, Needs::context, [&] {
    const Descriptor& owner = descriptor_of(handle);
    require(owner.is_final && type == type_of(name), "not finalized, or a value of the wrong type");
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const std::vector<Descriptor> results = results_of(owner, name);
      *count = std::ssize(results);
      for (std::int64_t i = 0; i < std::min(room, *count); ++i) {
        Descriptor& made = descriptor_of(static_cast<void**>(values)[i]);
        require(made.type == results[i].type, "room of another type");
        made = results[i];
      }
      return;
    }
    const std::vector<std::int64_t> numbers = numbers_of(owner, name);
    *count = std::ssize(numbers);
    for (std::int64_t i = 0; i < std::min(room, *count); ++i) {
      std::memcpy(static_cast<char*>(values) + i * size_of(type), &numbers[i], size_of(type));
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void* plan_handle, void* pack_handle) {
  return dnn_call(__func__, Needs::unsafe, [&] {
    const Descriptor& plan = descriptor_of(plan_handle);
    const Descriptor& pack = descriptor_of(pack_handle);
    const std::vector<Descriptor>& operations = operations_of(graph_of(plan));
    require(plan.is_final && pack.is_final, "a descriptor that is not finalized");
    require(engine_of(plan) == (reads_f32(operations[0]) ? plain : tensor_core),
            "an engine that loses precision, or not the first that keeps it");
    const auto address = static_cast<CUdeviceptr>(pack.number(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
    const Reference workspace = resolve(address, dnn_workspace_bytes, current_context());
    require(workspace.allocation && address % 128 == 0, "a bad workspace");
    queue_of(handle->stream)->add([workspace, run = bind_graph(operations, pack)] {
      std::memset(workspace.on_host, 0xFF, dnn_workspace_bytes);
      run();
    });
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
