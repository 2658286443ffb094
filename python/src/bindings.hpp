// The parts of the extension module.
#pragma once

#include <nanobind/nanobind.h>

#include <initializer_list>
#include <span>

#include "tenon/quantized.hpp"
#include "tenon/tensor.hpp"

namespace tenon::python {

namespace nb = nanobind;

using TensorClass = nb::class_<Tensor>;
using QuantizedClass = nb::class_<QuantizedTensor>;

void bind_devices(nb::module_& module);
void bind_tensor(TensorClass& type);
void bind_indexing(TensorClass& type);
void bind_indexing(QuantizedClass& type);
void bind_dlpack(nb::module_& module, TensorClass& type);
void bind_creation(nb::module_& module);
void bind_elementwise(nb::module_& module, TensorClass& type);
void bind_ops(nb::module_& module);
void bind_products(nb::module_& module);
void bind_images(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_shape_ops(nb::module_& module, TensorClass& type);
void bind_quantized(nb::module_& module);
void bind_record(nb::module_& module);
void bind_streams(nb::module_& module, TensorClass& type);
void bind_checkpoint(nb::module_& module);
void bind_files(nb::module_& module);

/// Other Python threads run meanwhile, so `work` must touch no Python object.
template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// Whether an op whose work is at most that of broadcasting `operands` takes less time than handing
/// the GIL to another thread would. A null operand is absent.
bool is_brief(std::span<const Tensor* const> operands);

/// As `without_gil`, unless the op is brief. Even with no other thread, releasing the GIL and
/// taking it again costs half as much as an op on a small tensor.
template <class Work>
auto without_gil_if_long(std::initializer_list<const Tensor*> operands, const Work& work) {
  return is_brief({operands.begin(), operands.size()}) ? work() : without_gil(work);
}

/// For a function whose arguments are all C++ values.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

}  // namespace tenon::python
