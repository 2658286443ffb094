// Tenon, through its public API, on any device.
#include "tenon/tenon.hpp"

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "driver.hpp"
#include "tenon_ops.hpp"

namespace bench {
namespace {

using tenon::Device;
using tenon::DType;
using tenon::Shape;
using tenon::Tensor;

/// On the cpu it is the host buffer itself; elsewhere, a copy of it.
struct Operand {
  Operand(const View& layout, Device device)
      : host(
            tenon::wrap(layout.buffer, {layout.buffer_elements}, tenon::parse_dtype(layout.dtype))),
        is_copy(device != host.device()) {
    void* handle = layout.buffer;
    tenon::WrapOptions options{.device = device};
    if (is_copy) {
      const auto memory =
          std::make_shared<tenon::TensorBuffer>(layout.buffer_elements, host.dtype(), device);
      handle = memory->data();
      options.deleter = [memory](void*) {};
    }
    whole = tenon::wrap(handle, host.shape(), host.dtype(), options);
    options.strides = layout.strides();
    options.offset = layout.offset;
    view = tenon::wrap(handle, layout.shape(), host.dtype(), options);
    upload();
  }

  /// At one end of a `Route`.
  Operand(const View& layout, std::string_view place, Device device)
      : Operand(layout, place == "device" ? device : Device()) {
    if (place != "pinned") return;
    whole = tenon::empty(host.shape(), host.dtype(), {},
                         device.memory_resource(tenon::MemoryKind::pinned));
    view = whole.view(layout.shape());
    is_copy = true;
    upload();
  }

  void upload() const {
    if (is_copy) tenon::copy(host, whole);
  }
  void download() const {
    if (is_copy) tenon::copy(whole, host);
  }

  Tensor host;
  bool is_copy;
  Tensor whole;
  Tensor view;
};

template <class Call>
double seconds_on(Device device, std::int64_t calls, const Call& call) {
  device.synchronize();
  return seconds_for(1, [&] {
    for (std::int64_t i = 0; i < calls; ++i) call();
    device.synchronize();
  });
}

template <class Call>
Task repeating_on(Device device, const Call& call) {
  return {[=](std::int64_t calls) { return seconds_on(device, calls, call); }};
}

template <class Call>
Task writing(const Operand& destination, const Call& call) {
  Task task = repeating_on(destination.view.device(), call);
  task.deliver = [destination, time = task.time] {
    destination.upload();
    const double seconds = time(1);
    destination.download();
    return seconds;
  };
  return task;
}

template <class Call>
Task returning(const Operand& destination, Call call) {
  const Device device = destination.view.device();
  Task task = repeating_on(device, call);
  task.deliver = [=] {
    Tensor result;
    const double seconds = seconds_on(device, 1, [&] { result = call(); });
    tenon::copy(result.view({-1}), destination.host);
    return seconds;
  };
  return task;
}

Task prepare_copy(const Job& job, const Tensor& source, const Operand& destination) {
  const DType dtype = destination.view.dtype();
  if (!job.fresh) {
    return writing(destination, [source, to = destination.view] { tenon::copy(source, to); });
  }
  if (dtype == source.dtype()) return returning(destination, [=] { return source.clone(); });
  return returning(destination, [=] { return source.to(dtype); });
}

Task prepare_cat(const Tensor& source, std::int64_t axis, const Operand& destination) {
  std::vector<Tensor> pieces(source.size(axis));
  for (std::int64_t i = 0; i < source.size(axis); ++i) pieces[i] = source.select(axis, i);
  return returning(destination, [=] { return tenon::cat(pieces, axis); });
}

/// Each call is one of a hundred that are replayed together.
template <class Call>
Task replaying(const Operand& destination, Call call) {
  constexpr std::int64_t recorded = 100;
  const Device device = destination.view.device();
  Tensor result;
  const tenon::Recording recording = tenon::record(device, [&] {
    for (std::int64_t i = 0; i < recorded; ++i) result = call();
  });
  Task task = returning(destination, [=] { return recording.replay(), result; });
  task.time = [time = task.time](std::int64_t calls) {
    const std::int64_t replays = (calls + recorded - 1) / recorded;
    return time(replays) * static_cast<double>(calls) / static_cast<double>(replays * recorded);
  };
  return task;
}

/// Variant 1 is replayed.
Task prepare_op(const Job& job, TenonOp op, const Operand& destination) {
  const Device device = destination.view.device();
  const auto input = [&](int i) {
    return job.inputs[i].buffer != nullptr ? Operand(job.inputs[i], device).view : Tensor();
  };
  const TenonOperands operands{input(0), input(1), input(2), destination.view};
  const auto call = [=] { return op(operands); };
  return job.variant == 1 ? replaying(destination, call) : returning(destination, call);
}

/// From a view of bytes, whose dtype names their format.
tenon::QuantizedTensor quantized_operand(View bytes, Device device) {
  const tenon::QuantFormat format = tenon::parse_quant_format(std::exchange(bytes.dtype, "u8"));
  return {format, Operand(bytes, device).view};
}

/// The second input is a stack of matrices, and each call takes the next. Variant 1 is exact.
Task prepare_quantized_linear(const Job& job, const Operand& destination) {
  const Device device = destination.view.device();
  const tenon::QuantizedTensor stack = quantized_operand(job.inputs[1], device);
  std::vector<tenon::QuantizedTensor> weights(stack.size(0));
  for (std::int64_t i = 0; i < stack.size(0); ++i) weights[i] = stack.select(0, i);
  const Tensor input = Operand(job.inputs[0], device).view;
  const tenon::QuantizedLinearOptions options{.exact = job.variant == 1};
  return returning(destination, [=, calls = std::make_shared<std::size_t>()] {
    return tenon::linear(input, weights[(*calls)++ % weights.size()], options);
  });
}

/// The second input is [2, layers, heads, keys, features], and each call takes the next layer.
/// Variant 1 is causal, and its queries are the last.
Task prepare_attention(const Job& job, const Operand& destination) {
  const Device device = destination.view.device();
  const Tensor query = Operand(job.inputs[0], device).view;
  const Tensor cache = Operand(job.inputs[1], device).view;
  const std::vector<Tensor> keys = cache.select(0, 0).split(1);
  const std::vector<Tensor> values = cache.select(0, 1).split(1);
  const tenon::AttentionOptions options{.is_causal = job.variant == 1,
                                        .past = cache.size(-2) - query.size(-2),
                                        .out = destination.view.unsqueeze(0)};
  return writing(destination, [=, calls = std::make_shared<std::size_t>()] {
    const std::size_t layer = (*calls)++ % keys.size();
    tenon::scaled_dot_product_attention(query, keys[layer], values[layer], options);
  });
}

}  // namespace

Task prepare(const Job& job) {
  const std::string_view operation = job.operation;
  const Device device = tenon::device(job.device);
  const Shape shape = job.destination.shape();
  const DType dtype = tenon::parse_dtype(job.destination.dtype);
  const std::int64_t bytes = job.destination.touched_bytes;

  if (const std::optional<Route> route = Route::of(operation)) {
    return prepare_copy(job, Operand(job.source, route->from, device).view,
                        Operand(job.destination, route->to, device));
  }
  const auto empty = [=] { (void)tenon::empty(shape, dtype, device); };
  if (operation == "empty") return repeating_on(device, empty);
  if (operation == "empty_twice") return on_two_threads(repeating_on(device, empty));
  if (operation == "zeros") return repeating([=] { (void)tenon::zeros(shape, dtype); });
  if (operation == "touched_zeros") {
    return repeating(
        [=] { touch_pages(tenon::zeros(shape, dtype).mutable_bytes().data(), bytes); });
  }

  const Operand destination(job.destination, device);
  if (operation.starts_with("op/"))
    return prepare_op(job, tenon_op(job.operation + 3), destination);
  if (operation == "quantized_linear") return prepare_quantized_linear(job, destination);
  if (operation == "attention") return prepare_attention(job, destination);
  if (operation == "rope") {
    const Tensor positions = Operand(job.inputs[0], device).view;
    return writing(destination,
                   [=, x = destination.view] { tenon::rope(x, positions, {.out = x}); });
  }
  if (operation.starts_with("quantize/")) {
    const tenon::QuantFormat format =
        tenon::parse_quant_format(operation.substr(operation.find('/') + 1));
    const Tensor input = Operand(job.inputs[0], device).view;
    return returning(destination, [=] { return tenon::quantize(input, format).bytes(); });
  }
  if (operation == "dequantize") {
    const tenon::QuantizedTensor input = quantized_operand(job.inputs[0], device);
    return writing(destination, [=, out = destination.view] { input.dequantize(dtype, {out}); });
  }
  if (operation == "view") return repeating([of = destination.view] { (void)of.view({-1}); });
  if (operation == "fill") {
    const tenon::Scalar value = job.value;
    if (job.fresh) {
      return returning(destination, [=] { return tenon::full(shape, value, dtype, device); });
    }
    return writing(destination, [value, to = destination.view] { tenon::fill(to, value); });
  }

  const Tensor source = Operand(job.source, device).view;
  if (operation == "copy") return prepare_copy(job, source, destination);
  if (operation == "cat") return prepare_cat(source, job.axis, destination);
  throw std::invalid_argument("no such operation: " + std::string(operation));
}

}  // namespace bench

/// The full name, the description and the compute units, with tabs between; or else an error.
extern "C" [[gnu::visibility("default")]] const char* bench_describe_device(const char* name) {
  static std::string text;
  try {
    const tenon::Device device = tenon::device(name);
    const tenon::DeviceProperties& properties = device.properties();
    text = device.name() + '\t' + properties.description + " (" + properties.instruction_set +
           ")\t" + std::to_string(properties.compute_units);
  } catch (const std::exception& error) {
    text = error.what();
  }
  return text.c_str();
}
