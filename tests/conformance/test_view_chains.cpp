// Random chains of views, against a model that lists each element's position and has no strides.
#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <string>

#include "conformance/check.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

constexpr std::size_t max_axes = 8;

class Chain {
 public:
  Chain(const Tensor& base, Random& random)
      : tensor(base), shape(base.shape().to_vector()), positions(product(shape)), random_(random) {
    std::iota(positions.begin(), positions.end(), 0);
    history = "shape " + to_string(shape);
  }

  void extend() {
    const std::size_t choice = random_.below(8);
    if (choice == 0) return reshape();
    if (choice == 1 && shape.size() < max_axes && positions.size() < 2000) return add_axis();
    if (shape.empty()) return reshape();
    const auto axis = static_cast<std::int64_t>(random_.below(shape.size()));
    if (choice == 2) return permute();
    if (choice == 3) return flip(axis);
    if (choice == 4 && shape[axis] > 0) return select(axis);
    if (choice == 5 && shape[axis] > 0) return split(axis);
    slice(axis);
  }

  Tensor tensor;
  Dims shape;
  Dims positions;         ///< In the base, in this view's row-major order.
  bool is_a_view = true;  ///< False once a reshape has had to copy.
  std::string history;

 private:
  /// The new element at each index is the old one at `old_index(index)`.
  void gather(const Dims& new_shape, const std::function<Dims(Dims)>& old_index) {
    const Layout old = dense(shape);
    Dims gathered;
    Dims index(new_shape.size());
    for (bool more = product(new_shape) > 0; more; more = advance(index, new_shape)) {
      gathered.push_back(positions[old.position(old_index(index))]);
    }
    shape = new_shape;
    positions = gathered;
  }

  void take(std::int64_t axis, const Dims& items) {
    Dims new_shape = shape;
    new_shape[axis] = std::ssize(items);
    gather(new_shape, [&](Dims index) {
      index[axis] = items[index[axis]];
      return index;
    });
  }

  /// `position` of `count`, counted from either end.
  std::int64_t spell(std::int64_t position, std::int64_t count) {
    return random_.one_in(2) ? position : position - count;
  }

  void record(const char* name, const Dims& arguments, const Tensor& result) {
    history += std::string(", ") + name + ' ' + to_string(arguments);
    tensor = result;
  }

  void slice(std::int64_t axis) {
    const std::int64_t extent = shape[axis];
    const std::int64_t step = random_.pick({1, 1, 2, 3, -1, -2});
    std::int64_t start = random_.between(0, extent / 3);
    std::int64_t stop = extent - random_.between(-2, extent / 3);
    if (step < 0) start = extent - start, stop = -1 - stop;
    if (random_.one_in(8)) start = random_.between(-extent - 2, extent + 2);
    const std::int64_t first = start < 0 ? start + extent : start;
    const std::int64_t end = stop < 0 ? stop + extent : stop;
    Dims items;
    for (std::int64_t item = step > 0 ? std::max<std::int64_t>(first, 0)
                                      : std::min(first, extent - 1);
         item >= 0 && item < extent && (step > 0 ? item < end : item > end); item += step) {
      items.push_back(item);
    }
    record("slice", {axis, start, stop, step},
           tensor.slice(spell(axis, std::ssize(shape)), start, stop, step));
    take(axis, items);
  }

  void flip(std::int64_t axis) {
    Dims items(shape[axis]);
    std::iota(items.rbegin(), items.rend(), 0);
    record("flip", {axis}, tensor.flip({spell(axis, std::ssize(shape))}));
    take(axis, items);
  }

  void select(std::int64_t axis) {
    const std::int64_t item = random_.between(0, shape[axis] - 1);
    record("select", {axis, item}, tensor.select(axis, spell(item, shape[axis])));
    take(axis, {item});
    shape.erase(shape.begin() + axis);
  }

  void split(std::int64_t axis) {
    const std::int64_t size = random_.between(1, shape[axis]);
    const std::int64_t piece = random_.between(0, shape[axis] - 1) / size;
    Dims items(std::min(size, shape[axis] - piece * size));
    std::iota(items.begin(), items.end(), piece * size);
    record("split", {size, axis, piece}, tensor.split(size, axis).at(piece));
    take(axis, items);
  }

  void permute() {
    const Dims axes = random_.permutation(shape.size());
    record("permute", axes, tensor.permute(axes));
    gather(permuted(dense(shape), axes).shape, [&](const Dims& index) {
      Dims old(index.size());
      for (std::size_t axis = 0; axis < index.size(); ++axis) old[axes[axis]] = index[axis];
      return old;
    });
  }

  void add_axis() {
    const std::int64_t axis = random_.between(0, std::ssize(shape));
    shape.insert(shape.begin() + axis, 1);
    record("unsqueeze", {axis}, tensor.unsqueeze(spell(axis, std::ssize(shape))));
    take(axis, Dims(random_.between(1, 3), 0));
    record("broadcast_to", shape, tensor.broadcast_to(shape));
  }

  /// Merges two axes, or splits one.
  void reshape() {
    if (shape.size() > 1 && (shape.size() == max_axes || random_.one_in(2))) {
      const auto axis = static_cast<std::int64_t>(random_.below(shape.size() - 1));
      shape[axis + 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    }
    if (!shape.empty() && random_.one_in(2)) {
      const auto axis = static_cast<std::int64_t>(random_.below(shape.size()));
      const std::int64_t factor = std::gcd(shape[axis], random_.between(1, 12));
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis, factor);
    }
    const Tensor before = tensor;
    record("reshape", shape, tensor.reshape(shape));
    if (!is_a_view) return;
    is_a_view = has_strides();
    INFO(history);
    REQUIRE(tensor.shares_storage_with(before) == is_a_view);
  }

  /// Whether any strides give these positions.
  bool has_strides() const {
    if (positions.empty()) return true;
    const Layout rows = dense(shape);
    Layout fitted{shape, Dims(shape.size()), positions[0]};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1) fitted.strides[axis] = positions[rows.strides[axis]] - positions[0];
    }
    Dims index(shape.size());
    do {
      if (fitted.position(index) != positions[rows.position(index)]) return false;
    } while (advance(index, shape));
    return true;
  }

  Random& random_;
};

Image random_image(const Format& format, std::int64_t count, Random& random) {
  Image image(format, count, Image::Guards::both_ends);
  for (std::uint8_t& byte : image.bytes) byte = static_cast<std::uint8_t>(random.bits());
  return image;
}

void require_holds(const Resident& memory, const Image& expected) {
  Image actual = expected;
  memory.download(actual);
  const auto first_wrong_byte =
      std::mismatch(actual.bytes.begin(), actual.bytes.end(), expected.bytes.begin()).first -
      actual.bytes.begin();
  if (first_wrong_byte != std::ssize(actual.bytes)) {
    FAIL("byte " << first_wrong_byte - static_cast<std::int64_t>(actual.start) << ": expected "
                 << +expected.bytes[first_wrong_byte] << ", actual "
                 << +actual.bytes[first_wrong_byte]);
  }
}

void check_chain(Random& random) {
  const Format& type = draw_format(random);
  Dims shape(random.between(0, 4));
  for (std::int64_t& extent : shape) extent = random.between(1, shape.size() > 2 ? 6 : 24);
  Image image = random_image(type, product(shape), random);
  const Resident memory(image, device_under_test());
  Chain chain(memory.view(type, dense(shape)), random);
  for (std::int64_t links = random.between(1, 7); links > 0; --links) chain.extend();
  INFO(type.name << " on " << device_under_test() << ", " << chain.history << ": strides "
                 << chain.tensor.strides() << ", offset " << chain.tensor.offset());
  REQUIRE(chain.tensor.shape().to_vector() == chain.shape);

  const std::int64_t count = std::ssize(chain.positions);
  const Image values = random_image(type, count, random);
  Image gathered = values;
  for (std::int64_t i = 0; i < count; ++i)
    gathered.set(type, i, image.get(type, chain.positions[i]));
  const Resident output(values, Device());
  copy(chain.tensor, output.view(type, dense(chain.shape)));
  require_holds(output, gathered);

  if (!chain.is_a_view) return;
  const Resident input(values, Device());
  const Tensor source = input.view(type, dense(chain.shape));
  if (std::ssize(std::set(chain.positions.begin(), chain.positions.end())) < count) {
    REQUIRE_THROWS_AS(copy(source, chain.tensor), std::invalid_argument);
  } else {
    copy(source, chain.tensor);
    for (std::int64_t i = 0; i < count; ++i)
      image.set(type, chain.positions[i], values.get(type, i));
  }
  require_holds(memory, image);
}

}  // namespace

TEST_CASE("chains of views read and write the elements that a model names", "[views]") {
  Random random(1);
  for (int trial = 0; trial < trials(3000); ++trial) check_chain(random);
}

}  // namespace tenon::test
