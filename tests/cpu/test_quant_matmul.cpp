// How the cpu cuts up products with quantised weights.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <vector>

#include "support/catch.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// Whole numbers from -1 to 1, which rounding to 8 bits keeps.
Tensor signs(const Shape& shape, Generator& generator) {
  return (rand(shape, DType::f32, {}, {.generator = &generator}) * 3).to(DType::i8).to(DType::f32) -
         1;
}

QuantizedTensor normal_weights(const Shape& shape, QuantFormat format, Generator& generator) {
  return quantize(randn(shape, DType::f32, {}, {.generator = &generator}), format);
}

/// Against the dense product. One wrong term is an error of about 1.
void check_product(const Tensor& input, const QuantizedTensor& weight, const Tensor& bias = {}) {
  CAPTURE(input.size(0), weight);
  const Tensor expected = linear(input.to(DType::f32), weight.dequantize(), bias);
  const Tensor error = abs(linear(input, weight, bias).to(DType::f32) - expected);
  const double rounding = input.dtype() == DType::f16 ? 0x1p-11 : 0;
  CHECK(max(error - abs(expected) * rounding).item<float>() < 0.02F);
}

}  // namespace

TEST_CASE("a quantised product reads nothing outside its weights") {
  Generator generator(14);
  const std::int64_t page = getpagesize();
  const std::int64_t room = 16 * page;
  auto* const fenced = static_cast<std::uint8_t*>(
      mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(fenced + page, room, PROT_READ | PROT_WRITE) == 0);
  for (int number = 0; number < quant_format_count; ++number) {
    const auto format = static_cast<QuantFormat>(number);
    for (const std::int64_t columns : {16, 19}) {
      const Tensor bytes = normal_weights({columns, 2048}, format, generator).bytes();
      for (const std::int64_t offset : {page, page + room - bytes.numel()}) {
        const Tensor placed = wrap(fenced + offset, bytes.shape(), DType::u8);
        copy(bytes, placed);
        for (const std::int64_t rows : {1, 3, 7}) {
          check_product(signs({rows, 2048}, generator), {format, placed});
          check_product(signs({rows, 2048}, generator), {format, placed.flip({0})});
        }
      }
    }
  }
  munmap(fenced, room + 2 * page);
}

TEST_CASE("a quantised product is right in several slabs and passes") {
  Generator generator(15);
  // A row is 88 KiB once rounded, and 32 columns are over 2 MiB once unpacked.
  const std::int64_t depth = 65536 + 256;
  const Tensor bias = signs({5}, generator) * 7;
  const Tensor input = signs({1, depth + 100}, generator);
  for (const QuantFormat format : {QuantFormat::q4_0, QuantFormat::q5_k}) {
    const QuantizedTensor weight = normal_weights({5, depth}, format, generator);
    // Each row starts one element after the last.
    const std::int64_t rows = format == QuantFormat::q4_0 ? 100 : 5;
    check_product(wrap(input.data<float>(), {rows, depth}, DType::f32, {.strides = Shape{1, 1}}),
                  weight, bias);
  }
}

TEST_CASE("one row's product is right wherever its columns end, and is the same in each") {
  Generator generator(17);
  for (int number = 0; number < quant_format_count; ++number) {
    const auto format = static_cast<QuantFormat>(number);
    for (const std::int64_t blocks : {15, 16, 17, 18, 20, 31, 50}) {
      const std::int64_t depth = blocks * block_elements_of(format);
      if (depth > 5000) continue;
      const QuantizedTensor weight = normal_weights({37, depth}, format, generator);
      check_product(signs({1, depth}, generator), weight, signs({37}, generator));
      const Tensor input = randn({1, depth}, DType::f32, {}, {.generator = &generator});
      CHECK(linear(input, weight.slice(0, 5, 37)).to_vector<float>() ==
            linear(input, weight).slice(1, 5, 37).to_vector<float>());
    }
  }
}

TEST_CASE("one row's product does not overflow at the extreme codes and scales") {
  for (int number = 0; number < quant_format_count; ++number) {
    const auto format = static_cast<QuantFormat>(number);
    const rules::QuantLayout& layout = layout_of(format);
    for (const int byte : {0x00, 0x7F, 0x80, 0xFF}) {
      CAPTURE(name_of(format), byte);
      const Tensor bytes =
          full({16, 1024 / layout.block_elements, layout.block_bytes}, byte, DType::u8);
      // As f16 that is 0.78, and as an exponent 2^-70.
      const std::int64_t scale_bytes = format == QuantFormat::mxfp4 ? 1
                                       : rules::has_min(layout)     ? 4
                                                                    : 2;
      fill(bytes.slice(2, layout.d_offset, layout.d_offset + scale_bytes), 0x3A);
      const QuantizedTensor weight(format, bytes.view({16, -1}));
      const Tensor values = weight.dequantize();
      const Tensor error = abs(linear(ones({1, 1024}), weight) - sum(values, 1));
      CHECK(max(error).item<double>() <= 1e-5 * max(sum(abs(values), 1)).item<double>());
    }
  }
}

TEST_CASE("a quantised product converts wide results piece by piece") {
  Generator generator(16);
  const QuantizedTensor weight = normal_weights({4500, 64}, QuantFormat::q8_0, generator);
  for (const std::int64_t rows : {1, 4, 9}) {
    check_product(signs({rows, 64}, generator).to(DType::f16), weight, signs({4500}, generator));
  }
}

TEST_CASE("a quantised product of no elements is its bias") {
  const QuantizedTensor weight(QuantFormat::q4_0, empty({3, 0}, DType::u8));
  CHECK(linear(empty({1, 0}), weight, arange(0, 3).to(DType::f32)).to_vector<int>() ==
        std::vector{0, 1, 2});
}

}  // namespace tenon::test
