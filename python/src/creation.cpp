// Making and filling tensors.
#include <algorithm>

#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/generate.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

/// `dtype`, or else the one that PyTorch gives these Python numbers.
DType dtype_for(nb::handle dtype, std::span<const Scalar> numbers) {
  if (const std::optional<DType> given = to_dtype(dtype)) return *given;
  DType widest = numbers.empty() ? DType::f32 : DType::boolean;  // Wider kinds come later.
  for (const Scalar& number : numbers) widest = std::max(widest, number.dtype());
  if (widest == DType::u64)
    throw std::overflow_error("an integer is too large for i64; give a dtype");
  if (is_complex(widest)) return DType::c64;
  return is_floating(widest) ? DType::f32 : widest;
}

Tensor make_full(nb::handle shape, nb::handle value, nb::handle dtype, nb::handle device) {
  const Shape extents = to_shape(shape);
  const Scalar number = to_scalar(value);
  const DType type = dtype_for(dtype, {&number, 1});
  const Device place = to_device(device);
  return without_gil([&] { return full(extents, number, type, place); });
}

Device device_like(const Tensor& input, nb::handle device) {
  return device.is_none() ? input.device() : to_device(device);
}

Tensor make_full_like(const Tensor& input, nb::handle value, nb::handle dtype, nb::handle device) {
  const Scalar number = to_scalar(value);
  const std::optional<DType> type = to_dtype(dtype);
  const Device place = device_like(input, device);
  return without_gil([&] { return full_like(input, number, type, place); });
}

/// `numbers` as the bytes of a tensor of `dtype`.
std::vector<std::uint8_t> packed(std::span<const Scalar> numbers, DType dtype) {
  std::vector<std::uint8_t> bytes(storage_bytes(dtype, numbers.size()));
  const int part_bits = format_of(dtype).bits;
  std::size_t position = 0;  // In bits.
  const auto append = [&](std::uint64_t part) {
    for (int bit = 0; bit < part_bits; bit += 8) {
      bytes[(position + bit) / 8] |= static_cast<std::uint8_t>(part >> bit << position % 8);
    }
    position += part_bits;
  };
  for (const Scalar& number : numbers) {
    const Scalar element = number.checked_to(dtype, "from_values");
    append(element.bits());
    if (is_complex(dtype)) append(element.imaginary_bits());
  }
  return bytes;
}

Tensor make_from_values(nb::handle values, nb::handle shape, nb::handle dtype, nb::handle device) {
  std::vector<Scalar> numbers;
  for (const nb::handle each : values) numbers.push_back(to_scalar(each));
  const Shape extents = shape.is_none() ? Shape{std::ssize(numbers)} : to_shape(shape);
  const DType type = dtype_for(dtype, numbers);
  const Device place = to_device(device);
  return without_gil([&] {
    const std::vector<std::uint8_t> bytes = packed(numbers, type);
    return detail::from_values(bytes.data(), numbers.size(), type, {std::ssize(numbers)}, place)
        .view(extents);
  });
}

Tensor make_range(nb::handle start, nb::handle stop, nb::handle step, nb::handle dtype,
                  nb::handle device) {
  const Scalar first = stop.is_none() ? Scalar(0) : to_scalar(start);
  const Scalar end = to_scalar(stop.is_none() ? start : stop);
  const Scalar stride = to_scalar(step);
  const std::optional<DType> type = to_dtype(dtype);
  const Device place = to_device(device);
  return without_gil([&] { return arange(first, end, stride, type, place); });
}

/// Binds `name`, and `name_like`. `keywords` describe any further arguments of `make`.
template <class... More>
void bind_maker(nb::module_& module, const std::string& name,
                Tensor (*make)(const Shape&, DType, Device, More...), const auto&... keywords) {
  const auto run = [make](const Shape& shape, DType dtype, Device device, More... more) {
    return without_gil([&] { return make(shape, dtype, device, more...); });
  };
  module.def(
      name.c_str(),
      [run](nb::handle shape, nb::handle dtype, nb::handle device, More... more) {
        return run(to_shape(shape), to_dtype(dtype).value_or(DType::f32), to_device(device),
                   more...);
      },
      "shape"_a, "dtype"_a = nb::none(), "device"_a = nb::none(), keywords...);
  module.def((name + "_like").c_str(),
             [run](const Tensor& input, nb::handle dtype, nb::handle device, More... more) {
               return run(input.shape(), to_dtype(dtype).value_or(input.dtype()),
                          device_like(input, device), more...);
             },
             "input"_a, "dtype"_a = nb::none(), "device"_a = nb::none(), keywords...);
}

void bind_sampling(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(nb::init<std::uint64_t>(), "seed"_a)
      .def(nb::init<>())
      .def("manual_seed", &Generator::manual_seed, "seed"_a)
      .def("seed", &Generator::seed);
  module.def("default_generator", default_generator, nb::rv_policy::reference);
  const auto generator = optional_argument("generator");
  bind_maker(
      module, "rand",
      +[](const Shape& s, DType t, Device d, Generator* g) { return rand(s, t, d, {g}); },
      nb::kw_only(), generator);
  bind_maker(
      module, "randn",
      +[](const Shape& s, DType t, Device d, Generator* g) { return randn(s, t, d, {g}); },
      nb::kw_only(), generator);
  const auto draw = [](std::int64_t low, std::int64_t high, nb::handle shape, nb::handle dtype,
                       nb::handle device, Generator* source) {
    const Shape extents = to_shape(shape);
    const DType type = to_dtype(dtype).value_or(DType::i64);
    const Device place = to_device(device);
    return without_gil([&] { return randint(low, high, extents, type, place, {source}); });
  };
  module.def("randint", draw, "low"_a, "high"_a, "shape"_a, "dtype"_a = nb::none(),
             "device"_a = nb::none(), nb::kw_only(), generator);
  module.def(
      "randint",
      [draw](std::int64_t high, nb::handle shape, nb::handle dtype, nb::handle device,
             Generator* source) { return draw(0, high, shape, dtype, device, source); },
      "high"_a, "shape"_a, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(),
      generator);
  module.def(
      "multinomial",
      [](const Tensor& input, std::int64_t num_samples, bool replacement, Generator* source,
         OptionalTensor out) {
        return multinomial(input, num_samples, {replacement, source, or_undefined(out)});
      },
      "input"_a, "num_samples"_a, "replacement"_a = false, nb::kw_only(), generator,
      optional_argument("out"), WithoutGil());
}

void bind_random_fill(nb::module_& module, const char* name, const char* first, const char* second,
                      void (*draw)(const Tensor&, double, double, const RandomOptions&)) {
  module.def(
      name,
      [draw](const Tensor& destination, double one, double other, Generator* source) {
        draw(destination, one, other, {source});
      },
      "destination"_a, nb::arg(first) = 0.0, nb::arg(second) = 1.0, nb::kw_only(),
      optional_argument("generator"), WithoutGil());
}

}  // namespace

void bind_creation(nb::module_& module) {
  bind_maker(
      module, "empty", +[](const Shape& s, DType t, Device d) { return empty(s, t, d); });
  bind_maker(
      module, "zeros", +[](const Shape& s, DType t, Device d) { return zeros(s, t, d); });
  bind_maker(
      module, "ones", +[](const Shape& s, DType t, Device d) { return ones(s, t, d); });
  module.def("full", make_full, "shape"_a, "value"_a, "dtype"_a = nb::none(),
             "device"_a = nb::none());
  module.def("full_like", make_full_like, "input"_a, "value"_a, "dtype"_a = nb::none(),
             "device"_a = nb::none());
  module.def("from_values", make_from_values, "values"_a, "shape"_a = nb::none(),
             "dtype"_a = nb::none(), "device"_a = nb::none());
  module.def("arange", make_range, "start"_a, "stop"_a = nb::none(), "step"_a = 1, nb::kw_only(),
             "dtype"_a = nb::none(), "device"_a = nb::none());
  bind_sampling(module);

  module.def(
      "copy",
      [](const Tensor& source, const Tensor& destination, bool clamp) {
        copy(source, destination, {.clamp = clamp});
      },
      "source"_a, "destination"_a, nb::kw_only(), "clamp"_a = false, WithoutGil());
  module.def(
      "fill",
      [](const Tensor& destination, nb::handle value) {
        const Scalar number = to_scalar(value);
        without_gil([&] { fill(destination, number); });
      },
      "destination"_a, "value"_a);
  bind_random_fill(module, "fill_uniform", "low", "high", fill_uniform);
  bind_random_fill(module, "fill_normal", "mean", "deviation", fill_normal);
  module.def("manual_seed", manual_seed, "seed"_a);
}

}  // namespace tenon::python
