// Cases that other tensor libraries got wrong, with their right values written out.
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "conformance/check.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Codes = std::vector<std::uint64_t>;
using Ints = std::vector<int>;

constexpr float f32_infinity = std::numeric_limits<float>::infinity();
constexpr float f32_nan = std::numeric_limits<float>::quiet_NaN();

Codes f32_codes(const std::vector<float>& values) {
  Codes codes;
  for (const float value : values) codes.push_back(std::bit_cast<std::uint32_t>(value));
  return codes;
}

Codes f64_code(double value) { return {std::bit_cast<std::uint64_t>(value)}; }

/// Holds both the reference and the device to `expected`, in a vector loop and in its tail.
void check_values(DType from, const Codes& inputs, DType to, const Codes& expected,
                  bool clamp = false) {
  const Conversion conversion{format(from), format(to), clamp};
  std::vector<Code> codes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    codes.push_back({inputs[i]});
    INFO("the reference, on value " << i << " from " << from << " to " << to);
    CHECK(conversion.accepts({expected.at(i)}, conversion(codes.back())));
  }
  for (const std::int64_t length : {std::ssize(inputs), 256 + std::ssize(inputs)}) {
    check_copy({conversion, codes}, dense({length}), dense({length}));
  }
}

Tensor ints(const Ints& values, const Shape& shape) {
  return from_values(values, shape, device_under_test());
}

Bytes stored_bytes(const Tensor& tensor) {
  return tensor.bitcast(DType::u8).to_vector<std::uint8_t>();
}

/// The byte at each position is `position % 251`.
Samples counting_bytes() {
  std::vector<Code> codes(251);
  for (std::uint64_t code = 0; code < codes.size(); ++code) codes[code] = {code};
  return {{format(DType::u8), format(DType::u8)}, codes};
}

}  // namespace

TEST_CASE("wide sources are rounded once", "[cases]") {
  check_values(DType::f64, f64_code(1 + 0x1p-11 + 0x1p-30), DType::f16, {0x3C01});
  check_values(DType::f64, f64_code(1 + 0x1p-8 + 0x1p-30), DType::bf16, {0x3F81});
  check_values(DType::i32, {16842753}, DType::bf16, {0x4B81});
  check_values(DType::u64, {0x8000008000000001}, DType::f32, {0x5F000001});
}

TEST_CASE("a NaN with a low payload does not become infinity", "[cases]") {
  check_values(DType::f32, {0x7F800001}, DType::bf16, {0x7FC0});
  check_values(DType::f32, {0x7F800001}, DType::f16, {0x7E00});
  check_values(DType::f64, {0x7FF0000000000001}, DType::f32, {0x7FC00000});
}

TEST_CASE("floats without an infinity saturate", "[cases]") {
  check_values(DType::f32, f32_codes({448, 464, 465, 1000, -1000, f32_infinity}), DType::f8_e4m3,
               {0x7E, 0x7E, 0x7E, 0x7E, 0xFE, 0x7E});
  const Codes inputs = f32_codes({-1e-7F, -0.0F, 1, -f32_infinity, f32_nan});
  check_values(DType::f32, inputs, DType::f8_e4m3fnuz, {0x00, 0x00, 0x40, 0xFF, 0x80});
  check_values(DType::f32, inputs, DType::f8_e5m2fnuz, {0x00, 0x00, 0x40, 0xFF, 0x80});
  check_values(DType::f32, inputs, DType::f4_e2m1, {0x8, 0x8, 0x2, 0xF, 0x7});
}

TEST_CASE("overflow gives infinity, unless it is clamped", "[cases]") {
  const Codes inputs = f32_codes({65519, 65520, -f32_infinity});
  check_values(DType::f32, inputs, DType::f16, {0x7BFF, 0x7C00, 0xFC00});
  check_values(DType::f32, inputs, DType::f16, {0x7BFF, 0x7BFF, 0xFBFF}, true);
  check_values(DType::f32, f32_codes({57344, 61439, 61440}), DType::f8_e5m2, {0x7B, 0x7B, 0x7C});
  check_values(DType::f16, {0x7C00}, DType::f16, {0x7BFF}, true);
  check_values(DType::f16, {0x7C00}, DType::f32, {0x7F7FFFFF}, true);
  check_values(DType::i16, {300, 0xFFFF}, DType::u8, {44, 255});
  check_values(DType::i16, {300, 0xFFFF}, DType::u8, {255, 0}, true);
}

TEST_CASE("f8_e8m0 is a power of two", "[cases]") {
  check_values(DType::f8_e8m0, {0x00, 0x7F, 0xFF}, DType::f32, f32_codes({0x1p-127F, 1, f32_nan}));
  check_values(DType::f32, f32_codes({0, -0.0F, 1.49F, 1.5F, 3, f32_infinity, -1, f32_nan}),
               DType::f8_e8m0, {0x00, 0x00, 0x7F, 0x80, 0x81, 0xFE, 0xFF, 0xFF});
}

TEST_CASE("float to integer truncates and saturates", "[cases]") {
  check_values(DType::f32, f32_codes({f32_nan, f32_infinity, -f32_infinity, 3e9F, -1.9F}),
               DType::i32, {0, 0x7FFFFFFF, 0x80000000, 0x7FFFFFFF, 0xFFFFFFFF});
}

TEST_CASE("whatever is not zero is true", "[cases]") {
  check_values(DType::f32, f32_codes({0, -0.0F, 0x1p-149F, f32_nan}), DType::boolean, {0, 0, 1, 1});
  check_values(DType::i32, {256}, DType::boolean, {1});
  check_values(DType::boolean, {0, 1, 2, 0x80}, DType::i8, {0, 1, 1, 1});
}

TEST_CASE("four-bit values are packed low nibble first", "[cases]") {
  const Tensor packed =
      from_values<float>({0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 7}, {8}, device_under_test())
          .to(DType::f4_e2m1);
  CHECK(stored_bytes(packed) == Bytes{0x20, 0x42, 0x64, 0x76});

  const Tensor five = full({5}, 6, DType::f4_e2m1, device_under_test());
  CHECK(five.storage_bytes() == 3);
  copy(ints({1, 2, 3}, {3}), five.slice(0, 1, 4));
  CHECK(five.to_vector<int>() == Ints{6, 1, 2, 3, 6});
}

TEST_CASE("columns and a transpose are copied onto their own tensor", "[cases]") {
  const Tensor rows = ints({0, 1, 2, 3, 4, 5, 6, 7}, {2, 4});
  copy(rows.slice(1, 0, 3), rows.slice(1, 1, 4));
  CHECK(rows.to_vector<int>() == Ints{0, 0, 1, 2, 4, 4, 5, 6});

  const Tensor square = ints({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3});
  copy(square, square.transpose());
  CHECK(square.to_vector<int>() == Ints{1, 4, 7, 2, 5, 8, 3, 6, 9});
}

TEST_CASE("a view may start at element 1", "[cases]") {
  const Tensor tail = ints({10, 11, 12, 13}, {4}).slice(0, 1, 4);
  CHECK(tail.to(DType::f16).to_vector<int>() == Ints{11, 12, 13});
  if (tail.memory_traits().host_accessible) {
    CHECK(tail.at<int>({0}) == 11);
  } else {
    CHECK_THROWS_AS(tail.at<int>({0}), std::invalid_argument);
  }
}

TEST_CASE("an upload is done with its source when it returns", "[cases]") {
  const Tensor ones = full({100'000}, 1);
  const Tensor uploaded = empty(ones.shape(), DType::i32, device_under_test());
  copy(ones, uploaded);
  ones.at<int>({-1}) = -1;
  CHECK(uploaded.select(0, -1).to_vector<int>() == Ints{1});
}

TEST_CASE("zeros are zero in memory that has been used", "[cases]") {
  for (const std::int64_t size : {1, 1000, 300'000, 5'000'000}) {
    static_cast<void>(full({size}, 0xFF, DType::u8, device_under_test()));
    const bool all_zero =
        stored_bytes(zeros({size}, DType::u8, device_under_test())) == Bytes(size);
    CHECK(all_zero);
  }
}

TEST_CASE("transposes pass the limits of a launch grid", "[cases][large]") {
  if (skips_large_case()) return;
  check_large_copy(counting_bytes(), permuted(dense({2'097'153, 2}), {1, 0}));
  check_large_copy(counting_bytes(), permuted(dense({2, 2'097'153}), {1, 0}));
  check_large_copy(counting_bytes(), permuted(dense({65'536, 2, 2}), {0, 2, 1}));
}

TEST_CASE("one column of a tall matrix is uploaded", "[cases][large]") {
  if (skips_large_case()) return;
  Random random(1);
  check_large_copy(mixed_samples({format(DType::f32), format(DType::f32)}, 251, random),
                   {{4'194'304}, {2}, 1}, 0, {.from = Device()});
}

TEST_CASE("a copy passes 2^31 elements", "[.huge]") {
  const auto copy_and_check_end = [](const Tensor& source, const Tensor& destination,
                                     CopyOptions options) {
    copy(source, destination, options);
    CHECK(destination.select(0, -1).select(0, -1).to_vector<int>() == Ints{169});
  };
  const Layout rows = dense({175'000, 12'288});
  check_large_copy(counting_bytes(), rows, 0, {.run = copy_and_check_end});
  check_large_copy(counting_bytes(), permuted(dense({12'288, 175'000}), {1, 0}));
}

}  // namespace tenon::test
