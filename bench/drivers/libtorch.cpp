// PyTorch, called from C++ so that it does not pay for Python.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <c10/core/InferenceMode.h>

#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "driver.hpp"
#include "libtorch_ops.hpp"

namespace bench {
namespace {

/// Variant 0 is inference mode, which is faster.
constexpr std::int64_t with_autograd = 1;
/// For a `Route` or an op: in inference mode, on the job's device. The others stay on the cpu.
constexpr std::int64_t on_device = 2;

at::ScalarType scalar_type(const std::string& name) {
  using enum at::ScalarType;
  static const std::map<std::string, at::ScalarType> types = {
      {"bool", Bool},
      {"i8", Char},
      {"u8", Byte},
      {"i16", Short},
      {"u16", UInt16},
      {"i32", Int},
      {"u32", UInt32},
      {"i64", Long},
      {"u64", UInt64},
      {"f8_e4m3", Float8_e4m3fn},
      {"f8_e5m2", Float8_e5m2},
      {"f8_e4m3fnuz", Float8_e4m3fnuz},
      {"f8_e5m2fnuz", Float8_e5m2fnuz},
      {"f8_e8m0", Float8_e8m0fnu},
      {"f16", Half},
      {"bf16", BFloat16},
      {"f32", Float},
      {"f64", Double},
      {"c64", ComplexFloat},
      {"c128", ComplexDouble},
  };
  if (!types.contains(name)) throw std::invalid_argument("cannot convert " + name);
  return types.at(name);
}

/// PyTorch has no negative strides, so such axes are turned to run forwards.
at::Tensor forwards(const View& view) {
  const at::ScalarType type = scalar_type(view.dtype);
  std::vector<std::int64_t> strides = view.strides();
  std::int64_t offset = view.offset;
  for (std::int64_t axis = 0; axis < view.rank; ++axis) {
    if (strides[axis] >= 0) continue;
    offset += strides[axis] * (view.extents[axis] - 1);
    strides[axis] = -strides[axis];
  }
  char* const first = static_cast<char*>(view.buffer) + offset * at::elementSize(type);
  return at::from_blob(first, view.shape(), strides, type);
}

std::vector<std::int64_t> reversed_axes(const Job& job) {
  std::vector<std::int64_t> axes;
  for (std::int64_t axis = 0; axis < job.source.rank; ++axis) {
    if ((job.source.steps[axis] < 0) != (job.destination.steps[axis] < 0)) axes.push_back(axis);
  }
  return axes;
}

template <class Call>
Task returning(void* destination, Call call) {
  Task task = repeating(call);
  task.deliver = [=] {
    at::Tensor result;
    const double seconds = seconds_for(1, [&] { result = call(); });
    std::memmove(destination, result.contiguous().const_data_ptr(), result.nbytes());
    return seconds;
  };
  return task;
}

Task prepare_copy(const Job& job, const at::Tensor& source, const at::Tensor& destination) {
  const std::vector<std::int64_t> axes = reversed_axes(job);
  if (!job.fresh) {
    if (axes.empty()) return repeating([=] { destination.copy_(source); });
    return repeating([=] { destination.copy_(source.flip(axes)); });
  }
  void* const buffer = job.destination.buffer;
  const at::ScalarType type = destination.scalar_type();
  constexpr auto row_major = at::MemoryFormat::Contiguous;
  if (!axes.empty()) {
    return returning(buffer, [=] { return source.flip(axes).to(type).contiguous(); });
  }
  if (type == source.scalar_type()) {
    return returning(buffer, [=] { return source.clone(row_major); });
  }
  return returning(buffer, [=] { return source.to(type, false, false, row_major); });
}

/// A view's buffer, or a copy of it, at one end of a `Route`.
struct Placed {
  Placed(const View& layout, std::string_view place, at::Device device)
      : host(at::from_blob(layout.buffer, {layout.buffer_elements}, scalar_type(layout.dtype))),
        whole(place == "device"                       ? host.to(device)
              : place == "pinned" && device.is_cuda() ? host.pin_memory()
                                                      : host),
        view(whole.as_strided(layout.shape(), layout.strides(), layout.offset)) {}

  at::Tensor host;
  at::Tensor whole;
  at::Tensor view;
};

/// `call` returns its result, which may be the destination's own view.
template <class Call>
Task synchronized(at::Device device, const Placed& destination, Call call) {
  const auto synchronize = [=] {
    if (device.is_cuda()) at::detail::getCUDAHooks().deviceSynchronize(device.index());
  };
  const auto time = [=](std::int64_t calls) {
    synchronize();
    return seconds_for(1, [&] {
      for (std::int64_t i = 0; i < calls; ++i) call();
      synchronize();
    });
  };
  return {time, [=] {
            destination.whole.copy_(destination.host);
            const double seconds = seconds_for(1, [&] { destination.view.copy_(call()); });
            destination.host.copy_(destination.whole);
            return seconds;
          }};
}

Task prepare_on_device(const Job& job) {
  const at::Device device(job.device);
  if (const std::optional<Route> route = Route::of(job.operation)) {
    const Placed destination(job.destination, route->to, device);
    return synchronized(device, destination,
                        [from = Placed(job.source, route->from, device).view,
                         to = destination.view]() -> const at::Tensor& { return to.copy_(from); });
  }
  const Placed destination(job.destination, "device", device);
  const auto input = [&](int i) {
    const View& view = job.inputs[i];
    return view.buffer != nullptr ? Placed(view, "device", device).view : at::Tensor();
  };
  const TorchOperands operands{input(0), input(1), input(2), destination.view};
  return synchronized(device, destination,
                      [operands, op = torch_op(job.operation + 3)] { return op(operands); });
}

Task in_mode(const Task& task, bool inference) {
  Task scoped{[=](std::int64_t calls) {
    const c10::InferenceMode mode(inference);
    return task.time(calls);
  }};
  if (task.deliver) {
    scoped.deliver = [=] {
      const c10::InferenceMode mode(inference);
      return task.deliver();
    };
  }
  return scoped;
}

Task prepare_operation(const Job& job, std::string_view operation) {
  const std::vector<std::int64_t> shape = job.destination.shape();
  const at::TensorOptions options(scalar_type(job.destination.dtype));
  if (operation == "empty") return repeating([=] { at::empty(shape, options); });

  void* const buffer = job.destination.buffer;
  const at::Tensor destination = forwards(job.destination);
  if (operation.starts_with("op/")) {
    const auto input = [&](int i) {
      return job.inputs[i].buffer != nullptr ? forwards(job.inputs[i]) : at::Tensor();
    };
    const TorchOperands operands{input(0), input(1), input(2), destination};
    return returning(buffer, [operands, op = torch_op(job.operation + 3)] { return op(operands); });
  }
  if (operation == "view") return repeating([=] { destination.view({-1}); });
  if (operation == "fill") {
    const at::Scalar value = job.value;
    if (job.fresh) return returning(buffer, [=] { return at::full(shape, value, options); });
    return repeating([=] { destination.fill_(value); });
  }

  const at::Tensor source = forwards(job.source);
  if (operation == "copy") return prepare_copy(job, source, destination);
  if (operation == "cat") {
    const std::int64_t axis = job.axis;
    return returning(buffer,
                     [axis, pieces = source.unbind(axis)] { return at::cat(pieces, axis); });
  }
  throw std::invalid_argument("no such operation: " + std::string(operation));
}

}  // namespace

Task prepare(const Job& job) {
  if (at::get_num_threads() != job.threads) at::set_num_threads(static_cast<int>(job.threads));
  const bool inference = job.variant != with_autograd;
  const c10::InferenceMode mode(inference);
  if (job.variant == on_device) return in_mode(prepare_on_device(job), inference);
  if (std::string_view(job.operation) == "empty_twice") {
    return on_two_threads(in_mode(prepare_operation(job, "empty"), inference));
  }
  return in_mode(prepare_operation(job, job.operation), inference);
}

}  // namespace bench
