// The elementwise ops, Python's operators and `fuse`.
#include "tenon/ops/elementwise.hpp"

#include "tenon/ops/matmul.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using detail::Argument;
using detail::Op;

std::optional<Argument> try_operand(nb::handle operand) {
  if (const auto* const tensor = instance_of<Tensor>(operand)) return Argument(*tensor);
  if (const auto* const value = instance_of<Value>(operand)) return Argument(*value);
  if (const std::optional<Scalar> number = try_scalar(operand)) return Argument(*number);
  return {};
}

Argument to_operand(nb::handle operand) {
  if (const auto* const tensor = instance_of<Tensor>(operand)) return Argument(*tensor);
  if (const std::optional<Argument> known = try_operand(operand)) return *known;
  refuse_type("a tenon.Tensor or a number", operand);
}

nb::object apply_op(Op op, std::initializer_list<Argument> operands, const Tensor* out = nullptr) {
  const OpOptions options{.out = or_undefined(out)};
  const Tensor* tensors[3] = {};
  for (const Tensor** next = tensors; const Argument& each : operands) {
    if (each.value != nullptr) return nb::cast(detail::trace_op(op, operands, options));
    if (each.tensor != nullptr) *next++ = each.tensor;
  }
  if (tensors[0] == nullptr) throw nb::type_error("at least one operand must be a tenon.Tensor");
  return to_python(without_gil_if_long({tensors[0], tensors[1], tensors[2], out},
                                       [&] { return detail::run_op(op, operands, options); }));
}

auto with_two(Op op) {
  return [op](nb::handle a, nb::handle b, const Tensor* out) {
    return apply_op(op, {to_operand(a), to_operand(b)}, out);
  };
}

auto with_three(Op op) {
  return [op](nb::handle a, nb::handle b, nb::handle c, const Tensor* out) {
    return apply_op(op, {to_operand(a), to_operand(b), to_operand(c)}, out);
  };
}

nb::object run_clamp(nb::handle input, nb::handle low, nb::handle high, const Tensor* out) {
  if (low.is_none() && high.is_none()) throw nb::value_error("clamp: give min, max or both");
  if (low.is_none()) return with_two(Op::clamp_max)(input, high, out);
  if (high.is_none()) return with_two(Op::clamp_min)(input, low, out);
  return with_three(Op::clamp)(input, low, high, out);
}

/// The ops whose operands have defaults, under PyTorch's keywords. False for any other.
bool bind_with_defaults(nb::module_& module, const char* name, Op op) {
  const auto out = "out"_a = nb::none();
  switch (op) {
    case Op::leaky_relu:
      module.def(name, with_two(op), "input"_a, "negative_slope"_a = defaults::negative_slope,
                 nb::kw_only(), out);
      return true;
    case Op::elu:
    case Op::celu:
      module.def(name, with_two(op), "input"_a, "alpha"_a = defaults::alpha, nb::kw_only(), out);
      return true;
    case Op::softplus:
      module.def(name, with_three(op), "input"_a, "beta"_a = defaults::beta,
                 "threshold"_a = defaults::threshold, nb::kw_only(), out);
      return true;
    case Op::clamp:
      module.def(name, run_clamp, "input"_a, "min"_a = nb::none(), "max"_a = nb::none(),
                 nb::kw_only(), out);
      return true;
    default: return false;
  }
}

void bind_function(nb::module_& module, const char* name, Op op, int arity) {
  if (bind_with_defaults(module, name, op)) return;
  const auto out = "out"_a = nb::none();
  if (arity == 1) {
    module.def(
        name, [op](nb::handle a, const Tensor* to) { return apply_op(op, {to_operand(a)}, to); },
        "a"_a, nb::kw_only(), out);
  } else if (arity == 2) {
    module.def(name, with_two(op), "a"_a, "b"_a, nb::kw_only(), out);
  } else {
    module.def(name, with_three(op), "a"_a, "b"_a, "c"_a, nb::kw_only(), out);
  }
}

/// For an operand that is no tensor or number. Python would go on to ask the other library, whose
/// answer is one of its own arrays, and in the end would compare the objects' identities.
nb::object decline(nb::handle operand) {
  if (nb::hasattr(operand, "__dlpack__") || PyList_Check(operand.ptr()) ||
      PyTuple_Check(operand.ptr())) {
    refuse_type("a tenon.Tensor (see from_dlpack and from_values) or a number", operand);
  }
  return nb::borrow(Py_NotImplemented);
}

enum class Form { plain, reflected, in_place };

struct BinaryOperator {
  nb::object operator()(nb::handle self, nb::handle other) const {
    const std::optional<Argument> operand = try_operand(other);
    if (!operand) return decline(other);
    const Argument own = to_operand(self);
    if (form == Form::reflected) return apply_op(op, {*operand, own});
    if (form == Form::plain || own.tensor == nullptr) return apply_op(op, {own, *operand});
    apply_op(op, {own, *operand}, own.tensor);
    return nb::borrow(self);
  }

  Op op;
  Form form;
};

struct UnaryOperator {
  nb::object operator()(nb::handle self) const { return apply_op(op, {to_operand(self)}); }

  Op op;
};

template <class Class>
void bind_operators(Class& type) {
  using Row = std::pair<std::string, Op>;
  const auto bind = [&](const std::string& name, Op op, Form form) {
    type.def(("__" + name + "__").c_str(), BinaryOperator{op, form}, nb::is_operator());
  };
  for (const auto& [name, op] :
       {Row{"add", Op::add}, Row{"sub", Op::sub}, Row{"mul", Op::mul}, Row{"truediv", Op::div},
        Row{"floordiv", Op::floor_divide}, Row{"mod", Op::remainder}, Row{"pow", Op::pow},
        Row{"and", Op::bitwise_and}, Row{"or", Op::bitwise_or}, Row{"xor", Op::bitwise_xor},
        Row{"lshift", Op::bitwise_left_shift}, Row{"rshift", Op::bitwise_right_shift}}) {
    bind(name, op, Form::plain);
    bind("r" + name, op, Form::reflected);
    bind("i" + name, op, Form::in_place);
  }
  for (const auto& [name, op] : {Row{"eq", Op::eq}, Row{"ne", Op::ne}, Row{"lt", Op::lt},
                                 Row{"le", Op::le}, Row{"gt", Op::gt}, Row{"ge", Op::ge}}) {
    bind(name, op, Form::plain);
  }
  type.attr("__array_priority__") = 1000;  // NumPy's operators then leave the result to these.
  type.def("__neg__", UnaryOperator{Op::neg}).def("__abs__", UnaryOperator{Op::abs});
  type.def("__invert__", UnaryOperator{Op::bitwise_not});
}

Tensor run_fused(nb::handle function, const nb::args& inputs, const Tensor* out) {
  const detail::Trace trace;
  nb::list values;
  for (const nb::handle input : inputs) {
    const auto* const tensor = instance_of<Tensor>(input);
    if (tensor == nullptr) refuse_type("a tenon.Tensor", input);
    values.append(detail::trace_input(trace.id(), *tensor));
  }
  const nb::object returned = function(*values);
  const auto* const result = instance_of<Value>(returned);
  if (result == nullptr) refuse_type("the function to return a tenon.Value", returned);
  return without_gil([&] { return trace.run(*result, {.out = or_undefined(out)}); });
}

}  // namespace

void bind_elementwise(nb::module_& module, TensorClass& type) {
#define TENON_BIND(name, arity) bind_function(module, #name, Op::name, arity);
  TENON_ELEMENTWISE_OPS(TENON_BIND)
#undef TENON_BIND

  bind_operators(type);
  type.def(
      "__matmul__",
      [](const Tensor& left, nb::handle other) {
        const auto* const right = instance_of<Tensor>(other);
        if (right == nullptr) return decline(other);
        return nb::cast(without_gil_if_long({&left, right}, [&] { return matmul(left, *right); }));
      },
      nb::is_operator());

  nb::class_<Value> value(module, "Value");
  bind_operators(value);
  value.def(
      "to",
      [](const Value& self, nb::handle dtype) {
        const std::optional<DType> known = to_dtype(dtype);
        return known ? self.to(*known) : self;
      },
      "dtype"_a);
  value.def("__bool__", [](const Value& /*self*/) -> bool {
    throw nb::type_error("inside fuse, a value is not known yet; choose with tenon.where");
  });
  module.def("fuse", run_fused, "function"_a, "inputs"_a, "out"_a = nb::none());
}

}  // namespace tenon::python
