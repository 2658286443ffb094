#include "conformance/op_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "conformance/report.hpp"
#include "support/catch.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/ops/elementwise.hpp"

namespace tenon::test::op {
namespace {

/// Calls `visit(count, position)` for each element: its row-major place, and its place in memory.
template <class Visit>
void for_each_position(const Layout& layout, Visit visit) {
  if (product(layout.shape) == 0) return;
  if (layout.shape.empty()) return visit(0, layout.offset);
  Dims rows = layout.shape;
  const std::int64_t length = std::exchange(rows.back(), 1);
  Dims index(rows.size());
  std::int64_t count = 0;
  do {
    const std::int64_t first = layout.position(index);
    for (std::int64_t i = 0; i < length; ++i) visit(count++, first + i * layout.strides.back());
  } while (advance(index, rows));
}

/// Asks the device, unless it is one whose arithmetic is documented to keep them.
bool flushes_subnormals(DType type) {
  const Device device = device_under_test();
  const std::string_view backend = device.backend();
  if (backend == "cpu" || backend == "cuda" || backend == "hip" ||
      device.extension<IElementwise>() == nullptr) {
    return false;
  }
  const Tensor tiny = full({1}, static_cast<double>(smallest_normal(type) / 4), type).to(device);
  return (tiny + tiny).to(Device()).item<double>() == 0;
}

/// Both parts of a complex element get the value.
Image image_of(const Format& format, const Layout& layout, const Values& values,
               Image::Guards guards) {
  Image image(format, layout.reach(), guards);
  std::fill(image.bytes.begin(), image.bytes.end(), format.is_float() ? 0xFF : 0x7F);
  for_each_position(layout, [&](std::int64_t count, std::int64_t position) {
    std::uint64_t code = encode(format, values(count));
    if (const Real value = decode(format, code);
        format.parts == 1 && is_flushed(format.dtype, value)) {
      code = encode(format, value * 0);
    }
    image.set(format, position, {code, code});
  });
  return image;
}

bool accepts(const Format& format, Bounded bounded, bool has_signed_zeros, Code code) {
  if (format.parts == 2 && code.imaginary != code.real) return false;
  if (format.kind == Kind::boolean && code.real > 1) return false;
  const bool is_exact = bounded.slack == 0 || !std::isfinite(bounded.value);
  const Real actual = decode(format, code.real);
  if (!is_exact) {
    return std::fabs(actual - bounded.value) <= bounded.slack ||
           (actual >= rounded(format.dtype, bounded.value - bounded.slack) &&
            actual <= rounded(format.dtype, bounded.value + bounded.slack));
  }
  const std::uint64_t expected = encode(format, bounded.value);
  if (expected == code.real) return true;
  const Real value = decode(format, expected);
  return std::isnan(value) ? std::isnan(actual) : !has_signed_zeros && value == actual;
}

Dims index_at(std::int64_t count, const Dims& shape) {
  Dims index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; count /= shape[axis]) {
    index[axis] = count % shape[axis];
  }
  return index;
}

}  // namespace

Real epsilon(DType dtype) { return dtype == DType::f64 ? 0x1p-52L : 0x1p-23L; }
Real smallest_normal(DType dtype) { return dtype == DType::f64 ? 0x1p-1022L : 0x1p-126L; }

bool is_flushed(DType dtype, Real value) {
  if (value == 0 || !(std::fabs(value) < smallest_normal(dtype))) return false;
  static const bool flushes[] = {flushes_subnormals(DType::f32), flushes_subnormals(DType::f64)};
  return flushes[dtype == DType::f64 ? 1 : 0];
}

Real in_compute_type(DType dtype, Real value) {
  return rounded(dtype == DType::f64 ? DType::f64 : DType::f32, value);
}

Real rounded(DType dtype, Real value) {
  return decode(format(dtype), encode(format(dtype), value));
}

Real wrapped(DType dtype, std::uint64_t bits) {
  return decode(format(dtype), bits & format(dtype).mask());
}

Values listed(Reals values) {
  return [list = std::move(values)](std::int64_t position) { return list[position % list.size()]; };
}

Values uniform(Random& random, Real low, Real high) {
  return [&random, low, high](std::int64_t /*position*/) {
    return low + (high - low) * static_cast<double>(random.bits() >> 11) * 0x1p-53L;
  };
}

Values whole(Random& random, std::int64_t low, std::int64_t high) {
  return [&random, low, high](std::int64_t /*position*/) { return random.between(low, high); };
}

void for_each_index(const Dims& shape, const std::function<void(const Dims&)>& visit) {
  if (product(shape) == 0) return;
  Dims index(shape.size());
  do {
    visit(index);
  } while (advance(index, shape));
}

Layout draw_layout(const Dims& shape, Random& random, bool may_repeat) {
  Layout layout = dense(shape, random.pick({0, 0, 1, 3}));
  if (random.one_in(3) || product(shape) == 0) return layout;
  Dims order = random.permutation(shape.size());
  if (random.one_in(2)) std::sort(order.rbegin(), order.rend());
  std::int64_t stride = random.one_in(6) ? 2 : 1;
  for (const std::int64_t axis : order) {
    const bool repeats = may_repeat && random.one_in(8);
    const bool is_reversed = !repeats && random.one_in(6);
    layout.strides[axis] = repeats ? 0 : is_reversed ? -stride : stride;
    if (is_reversed) layout.offset += (shape[axis] - 1) * stride;
    if (!repeats) stride = stride * shape[axis] + (random.one_in(3) ? random.between(1, 3) : 0);
  }
  return layout;
}

Operand::Operand(DType dtype, const Layout& layout, const Values& values, Image::Guards guards)
    : format_(format(dtype)),
      layout_(layout),
      image_(image_of(format_, layout, values, guards)),
      values_(product(layout.shape)),
      memory_(image_, device_under_test()),
      tensor_(memory_.view(format_, layout)) {
  for_each_position(layout, [&](std::int64_t count, std::int64_t position) {
    values_[count] = decode(format_, image_.get(format_, position).real);
  });
}

Operand::Operand(DType dtype, const Layout& layout)
    : format_(format(dtype)),
      layout_(layout),
      image_(format_, layout.reach(), Image::Guards::both_ends),
      memory_(image_, device_under_test()),
      tensor_(memory_.view(format_, layout)) {}

std::string Operand::text() const {
  return fmt::format("{}{}, strides {}, offset {}", format_.name, layout_.shape, layout_.strides,
                     layout_.offset);
}

Real Operand::at(const Dims& index) const {
  const std::size_t added = index.size() - shape().size();
  std::int64_t count = 0;
  for (std::size_t axis = 0; axis < shape().size(); ++axis) {
    if (shape()[axis] != 1) count = count * shape()[axis] + index[added + axis];
  }
  return values_[count];
}

void Operand::require(const Expected& expected, const std::string& occasion,
                      std::initializer_list<const Operand*> inputs) const {
  const auto fail = [&](const std::string& problem, const Dims* index) {
    const Device device = tensor_.device();
    const bool names_row = index != nullptr && !expected.row_ops.empty();
    std::string report =
        fmt::format("{} on {} {}\n", names_row ? expected.row_ops[index->front()] : occasion,
                    device.name(), device.properties().instruction_set);
    for (const Operand* input : inputs) {
      report += "from " + input->text();
      if (index != nullptr && input->shape() == shape()) {
        report += fmt::format(", there {}", input->at(*index));
      }
      report += '\n';
    }
    FAIL(fmt::format("{}to   {}\n{}", report, text(), problem));
  };
  REQUIRE(std::ssize(expected.elements) == product(shape()));
  Image now = image_;
  memory_.download(now);
  for_each_position(layout_, [&](std::int64_t count, std::int64_t position) {
    const Code before = image_.get(format_, position);
    const Code code = now.get(format_, position);
    Bounded bounded = expected.elements[count];
    if (!expected.keeps_subnormals && is_flushed(dtype(), bounded.value)) {
      bounded.slack += std::fabs(bounded.value);
    }
    if (!accepts(format_, bounded, expected.has_signed_zeros, code) &&
        !(expected.may_be_unwritten && code == before)) {
      const Dims index = index_at(count, shape());
      fail(fmt::format("at {}\n  expected 0x{:X} ({}), within {:.3g}\n  actual   0x{:X} ({})",
                       index, encode(format_, bounded.value), bounded.value, bounded.slack,
                       code.real, decode(format_, code.real)),
           &index);
    }
    now.set(format_, position, before);
  });
  if (now.bytes == image_.bytes) return;
  const auto changed = std::mismatch(now.bytes.begin(), now.bytes.end(), image_.bytes.begin());
  fail(fmt::format("byte {} of the memory is no element, and changed",
                   changed.first - now.bytes.begin() - static_cast<std::int64_t>(now.start)),
       nullptr);
}

void count_as(const char* family, const Dims& shape, const std::function<void()>& call) {
  if (product(shape) == 0) return call();
  tally(fmt::format("ops: {}", family), device_under_test(), device_under_test(), call);
}

void check_op(const OpCall& call, std::initializer_list<const Operand*> inputs,
              const Expected& expected, Random& random) {
  if (!random.one_in(4)) {
    return check_op(call, inputs, expected, {expected.dtype, draw_layout(expected.shape, random)});
  }
  Tensor result;
  count_as(call.family, expected.shape, [&] { result = call.run({}); });
  INFO(call.name);
  REQUIRE(describe(result.dtype(), result.shape()) == describe(expected.dtype, expected.shape));
  REQUIRE(result.is_contiguous());
  const Operand kept(expected.dtype, dense(expected.shape));
  copy(result, kept.tensor());
  kept.require(expected, call.name + " with no output given", inputs);
}

void check_op(const OpCall& call, std::initializer_list<const Operand*> inputs,
              const Expected& expected, const Operand& out) {
  count_as(call.family, expected.shape, [&] { call.run(out.tensor()); });
  out.require(expected, call.name, inputs);
}

void require_refusal(const std::function<void()>& call) {
  const auto call_and_wait = [&] {
    call();
    device_under_test().synchronize();
  };
  REQUIRE_THROWS_AS(call_and_wait(), std::invalid_argument);
  REQUIRE_NOTHROW(device_under_test().synchronize());
}

std::vector<DType> dtypes_to_check(std::vector<DType> all, std::size_t quick) {
  if (is_quick()) all.resize(quick);
  return all;
}

}  // namespace tenon::test::op
