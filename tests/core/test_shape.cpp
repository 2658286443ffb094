#include <sstream>

#include "core/helpers.hpp"
#include "support/random.hpp"

namespace tenon::test {

TEST_CASE("a shape is made from a list or a vector", "[shape]") {
  const Shape shape{2, 3, 4};
  CHECK(shape == Shape(std::vector<std::int64_t>{2, 3, 4}));
  CHECK(shape != Shape{2, 3});
  CHECK(shape != Shape{2, 3, 5});
  CHECK(shape.size() == 3);
  CHECK(shape[1] == 3);
  CHECK(shape.back() == 4);
  CHECK(Shape{5}.size() == 1);
  CHECK(Shape{}.empty());
  CHECK(to_string(shape) == "[2, 3, 4]");
  CHECK((std::ostringstream() << Shape{}).str() == "[]");
}

TEST_CASE("a shape counts its elements, and checks them", "[shape]") {
  CHECK(Shape{}.numel() == 1);
  CHECK(Shape{2, 3, 4}.numel() == 24);
  CHECK(Shape{2, 0, 4}.numel() == 0);
  CHECK(Shape{int64_max}.numel() == int64_max);
  CHECK_REFUSED("[2, -1]", Shape{2, -1}.numel());
  CHECK_OVERFLOWS("[4294967296, 2147483648]", Shape{1LL << 32, 1LL << 31}.numel());
  CHECK_OVERFLOWS("63 bits", Shape{0, 1LL << 32, 1LL << 32}.numel());
}

TEST_CASE("a shape acts as a vector on both sides of its inline size", "[shape]") {
  Random random(1);
  Shape shape;
  std::vector<std::int64_t> model;
  for (std::int64_t value = 0; value < 3000; ++value) {
    const std::int64_t position = random.between(0, std::ssize(model));
    if (position == std::ssize(model) && model.size() < 12) {
      shape.push_back(value);
      model.push_back(value);
    } else if (model.size() < 12 && random.one_in(3)) {
      shape.insert(position, value);
      model.insert(model.begin() + position, value);
    } else if (position < std::ssize(model)) {
      shape.erase(position);
      model.erase(model.begin() + position);
    }
    Shape copy = shape;
    const Shape& same = shape;
    if (random.one_in(4)) shape = random.one_in(2) ? copy : same;
    if (random.one_in(4)) shape = std::move(copy);
    REQUIRE(shape.to_vector() == model);
  }
}

}  // namespace tenon::test
