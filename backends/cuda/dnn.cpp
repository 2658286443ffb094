#include "dnn.hpp"

#include <algorithm>
#include <numeric>

#include "cuda_hip/scopes.hpp"
#include "cuda_hip/stream.hpp"
#include "dnn_routes.hpp"
#include "library.hpp"

namespace tenon::cuda {
namespace {

/// NVIDIA's own front end refuses attention in 9.10.0 and 9.10.1, for their faults.
constexpr std::size_t min_dnn_version = 91002;

constexpr std::size_t max_plans = 4096;
constexpr std::int64_t max_dnn_workspace = std::int64_t{1} << 30;

bool is_not_supported(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}

}  // namespace

// Not libcudnn itself, which ends the process if it cannot load this one.
Dnn::Dnn(const cuda_hip::Hardware& hardware, IHost& host)
    : hardware_(hardware),
      host_(host),
      api_(platform::Library::find({"libcudnn_graph.so.9", "cudnn_graph64_9.dll"})) {
  const std::size_t version = api_.cudnnGetVersion();
  if (version < min_dnn_version) {
    throw std::runtime_error("release " + std::to_string(version) + " is older than 9.10.2");
  }
  if (version >= 91100 && hardware.architecture < oldest_current_architecture) {
    throw std::runtime_error("release " + std::to_string(version) + " has no kernels for " +
                             hardware.instruction_set);
  }
  api_.check(api_.cudnnCreate(&handle_), "cudnnCreate");
}

bool Dnn::keeps_bounds(const DnnDescriptor& configuration, cudnnDataType_t type) const {
  const DnnDescriptor engine = api_.create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  api_.get(configuration, {CUDNN_ATTR_ENGINECFG_ENGINE, engine});
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const std::int64_t count = api_.get(engine, {CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, notes});
  if (count > std::ssize(notes)) return false;
  // Tensor cores would round f32 to TF32. Every other note says that an engine rounds more, varies
  // from run to run, or takes Winograd's or Fourier's transform.
  return std::all_of(notes.begin(), notes.begin() + count, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && type != CUDNN_DATA_FLOAT);
  });
}

// It takes the heuristic's first choice that suits, and times nothing, so every run agrees.
Dnn::Plan Dnn::make_plan(const DnnProblem& problem) {
  DnnGraph built(api_, problem.operands);
  problem.build(built);
  const DnnDescriptor graph =
      api_.make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle_},
                 {CUDNN_ATTR_OPERATIONGRAPH_OPS, built.operations()},
                 {CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, problem.has_dynamic_shapes}});
  DnnDescriptor kernels;
  if (problem.has_dynamic_shapes) {
    DnnDescriptor& shared = kernel_caches_[{problem.name, problem.settings}];
    if (!shared) {
      shared = api_.make(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR,
                         {{CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, graph}});
    }
    kernels = shared;
  }
  const DnnDescriptor heuristic = api_.make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                            {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph},
                                             {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_HEUR_MODE_A}});
  std::vector<DnnDescriptor> choices;
  choices.resize(api_.get(heuristic, {CUDNN_ATTR_ENGINEHEUR_RESULTS, choices}));
  for (DnnDescriptor& each : choices) each = api_.create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  if (!choices.empty())
    choices.resize(api_.get(heuristic, {CUDNN_ATTR_ENGINEHEUR_RESULTS, choices}));

  for (const DnnDescriptor& choice : choices) {
    if (!keeps_bounds(choice, problem.operands[0].type)) continue;
    std::vector<DnnAttribute> attributes = {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle_},
                                            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choice}};
    if (kernels) attributes.emplace_back(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, kernels);
    try {
      Plan plan{api_.make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, attributes), choice};
      api_.get(plan.descriptor, {CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, plan.workspace_bytes});
      if (plan.workspace_bytes <= max_dnn_workspace) return plan;
    } catch (const DnnError& error) {
      if (!is_not_supported(error.status)) throw;
    }
  }
  throw DnnError("no engine suits", CUDNN_STATUS_NOT_SUPPORTED);
}

void Dnn::set_stream(gpu::Stream& stream) {
  auto* const handle = reinterpret_cast<cudaStream_t>(cuda_hip::Stream::handle_of(&stream));
  api_.check(api_.cudnnSetStream(handle_, handle), "cudnnSetStream");
}

Dnn::Plan Dnn::find_plan(const DnnProblem& problem, gpu::Stream& stream) {
  Key key{problem.name, problem.settings};
  for (const DnnOperand& each : problem.operands) {
    key.second.push_back(each.type);
    key.second.insert(key.second.end(), each.extents.begin(), each.extents.end());
    key.second.insert(key.second.end(), each.strides.begin(), each.strides.end());
  }
  std::unique_lock guard(mutex_);
  auto known = plans_.find(key);
  std::string refusal;
  if (known == plans_.end()) {
    gpu::call_driver([&] {
      const cuda_hip::InContext scope(hardware_.context);
      const cuda_hip::RelaxedCapture relaxed;
      if (plans_.size() >= max_plans) {
        std::erase_if(plans_, [](const auto& each) { return !each.second.is_in_graph; });
      }
      set_stream(stream);  // The last one may be gone.
      Plan plan;
      try {
        plan = make_plan(problem);
      } catch (const DnnError& error) {
        refusal = std::string("cuDNN declines ") + problem.name + ": " + error.what();
      }
      known = plans_.emplace(std::move(key), std::move(plan)).first;
    });
  }
  known->second.is_in_graph |= stream.capture_id() != 0;
  Plan plan = known->second;
  guard.unlock();
  if (!refusal.empty()) host_.log(LogLevel::info, refusal.c_str());
  return plan;
}

bool Dnn::try_run(gpu::Launcher& launcher, const DnnProblem& problem) {
  const Plan plan = find_plan(problem, launcher.stream());
  if (!plan.descriptor) return false;
  void* const workspace = allocate_workspace(launcher, plan.workspace_bytes);
  std::vector<std::int64_t> ids(problem.operands.size());
  std::iota(ids.begin(), ids.end(), 1);
  std::vector<void*> addresses;
  addresses.reserve(ids.size());
  for (const DnnOperand& each : problem.operands) addresses.push_back(each.address);

  const cuda_hip::ProfilerRange range(problem.name);
  const cuda_hip::InContext scope(hardware_.context);
  const cuda_hip::RelaxedCapture relaxed;  // It may load a kernel, or make a stream.
  const DnnDescriptor memory = api_.make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                                         {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids},
                                          {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses},
                                          {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace}});
  const std::lock_guard guard(mutex_);
  set_stream(launcher.stream());
  const cudnnStatus_t status =
      api_.cudnnBackendExecute(handle_, plan.descriptor.get(), memory.get());
  if (is_not_supported(status)) return false;
  api_.check(status, "cudnnBackendExecute");
  return true;
}

std::shared_ptr<Dnn> load_dnn(const cuda_hip::Hardware& hardware, IHost& host) {
  return std::make_shared<Dnn>(hardware, host);
}

}  // namespace tenon::cuda
