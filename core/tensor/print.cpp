// Tensors as text.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "tenon/tensor.hpp"
#include "tenon/text.hpp"

namespace tenon {
namespace {

constexpr std::int64_t max_without_elision = 1000;
constexpr std::int64_t edge_items = 3;
constexpr std::int64_t max_with_elision = 8000;
constexpr std::size_t line_width = 80;
constexpr std::string_view opening = "tensor(";

std::string float_text(DType dtype, Scalar value) {
  const auto wide = value.to<double>();
  if (std::isnan(wide)) return "nan";
  if (dtype == DType::f64) return fmt::format("{}", wide);
  // Five digits tell any two values of a narrower float apart.
  return dtype == DType::f32 ? fmt::format("{}", value.to<float>()) : fmt::format("{:.5g}", wide);
}

std::string element_text(Scalar value) {
  const DType dtype = value.dtype();
  if (dtype == DType::boolean) return value.to<bool>() ? "true" : "false";
  if (is_floating(dtype)) return float_text(dtype, value);
  if (is_integer(dtype)) {
    return is_signed(dtype) ? fmt::to_string(value.to<std::int64_t>())
                            : fmt::to_string(value.bits());
  }
  const DType part = dtype == DType::c64 ? DType::f32 : DType::f64;
  const std::string imaginary = float_text(part, Scalar::from_bits(part, value.imaginary_bits()));
  return fmt::format("{}{}{}j", float_text(part, Scalar::from_bits(part, value.bits())),
                     imaginary.starts_with('-') ? "" : "+", imaginary);
}

/// How many items of an axis are shown at each end.
struct Shown {
  std::int64_t head = 0;
  std::int64_t tail = 0;
  bool elided = false;
};

std::vector<Shown> choose_shown(const Tensor& tensor) {
  std::vector<Shown> shown(tensor.rank());
  std::int64_t count = 1;
  for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
    const std::int64_t extent = tensor.size(axis);
    Shown& ends = shown[axis] = {extent};
    if (tensor.numel() > max_without_elision && extent > 2 * edge_items) {
      ends = {edge_items, edge_items, true};
    }
    // Many short axes would otherwise still print everything.
    if (count * (ends.head + ends.tail) > max_with_elision) ends = {1, 0, true};
    count *= ends.head + ends.tail;
  }
  return shown;
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : shown_(choose_shown(tensor)) { collect(tensor, 0); }

  void write(std::string& out, std::size_t axis) {
    if (axis == shown_.size()) {
      out += fmt::format("{:>{}}", elements_[written_++], width_);
      return;
    }
    const Shown ends = shown_[axis];
    out += '[';
    for (std::int64_t item = 0; item < ends.head + ends.tail; ++item) {
      if (item > 0) separate(out, axis);
      write(out, axis + 1);
      if (ends.elided && item + 1 == ends.head) {
        separate(out, axis);
        out += "...";
      }
    }
    out += ']';
  }

 private:
  /// Reads only the elements that are shown, a row's end at a time.
  void collect(const Tensor& tensor, std::size_t axis) {
    if (tensor.rank() == 0) {
      elements_.push_back(element_text(tensor.to(Device()).item()));
      width_ = std::max(width_, elements_.back().size());
      return;
    }
    const std::int64_t extent = tensor.size(0);
    for (Tensor end : {tensor.slice(0, 0, shown_[axis].head),
                       tensor.slice(0, extent - shown_[axis].tail, extent)}) {
      if (end.rank() == 1) end = end.to(Device());
      for (std::int64_t item = 0; item < end.size(0); ++item)
        collect(end.select(0, item), axis + 1);
    }
  }

  void separate(std::string& out, std::size_t axis) const {
    out += ',';
    const std::size_t column = out.size() - (out.rfind('\n') + 1);
    const std::size_t inner_axes = shown_.size() - 1 - axis;
    if (inner_axes == 0 && column + width_ + 2 <= line_width) {
      out += ' ';
      return;
    }
    out.append(inner_axes > 1 ? 2 : 1, '\n').append(opening.size() + axis + 1, ' ');
  }

  std::vector<Shown> shown_;
  std::vector<std::string> elements_;
  std::size_t width_ = 0;
  std::size_t written_ = 0;
};

}  // namespace

std::string to_string(const Tensor& tensor) {
  std::string out(opening);
  if (!tensor.defined()) return out + "undefined)";
  if (tensor.numel() == 0) {
    out += "[]";
  } else {
    Printer(tensor).write(out, 0);
  }
  out += fmt::format(", {}, {}", describe(tensor.dtype(), tensor.shape()), tensor.device().name());
  if (!tensor.name().empty()) out += ", " + quote(tensor.name());
  return out + ')';
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor);
}

}  // namespace tenon
