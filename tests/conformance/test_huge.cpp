// Tensors of more than 2^32 elements. These cases need about 20 GiB, and run only when named.
#include <cmath>

#include "conformance/device_under_test.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"
#include "tenon/quantized.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test::huge {

using Numbers = std::vector<std::int64_t>;

constexpr std::int64_t rows = 65'540;
constexpr std::int64_t columns = 65'538;
constexpr std::int64_t count = rows * columns;

Numbers numbers_of(const Tensor& tensor) { return tensor.to_vector<std::int64_t>(); }

/// Ones, except for a 5 in the second last column of the last row.
Tensor marked(DType dtype) {
  Tensor tensor = full({rows, columns}, 1, dtype, device_under_test());
  fill(tensor.select(0, -1).select(0, -2), 5);
  return tensor;
}

/// Whether `tensor` holds `usual` everywhere but at one row-major position, which holds more.
void check_marked(const Tensor& tensor, int usual, std::int64_t position, int mark) {
  CHECK(min(tensor).item<int>() == usual);
  CHECK(argmax(tensor).item<std::int64_t>() == position);
  CHECK(sum(tensor).item<std::int64_t>() == usual * (count - 1) + mark);
}

TEST_CASE("copies pass 2^32 elements", "[.huge]") {
  const Tensor source = marked(DType::u8);
  check_marked(source, 1, count - 2, 5);
  check_marked(source.transpose().contiguous(), 1, count - rows - 1, 5);
  check_marked(source.flip({0, 1}).to(DType::u4).to(DType::i8), 1, 1, 5);
  const Tensor host = source.to(Device(), DType::i8);
  CHECK(host.span<const std::int8_t>()[count - 2] == 5);
  fill(source, 0);
  copy(host, source);
  check_marked(source, 1, count - 2, 5);
}

TEST_CASE("elementwise ops, reductions and indices pass 2^32 elements", "[.huge]") {
  const Tensor source = marked(DType::u8);
  check_marked(source * 2 + source.select(0, 0), 3, count - 2, 11);
  CHECK(numbers_of(sum(source, 0).slice(0, -3, columns)) == Numbers{rows, rows + 4, rows});
  CHECK(numbers_of(sum(source, 1).slice(0, -2, rows)) == Numbers{columns, columns + 4});

  const Tensor flat = source.view({count});
  const Tensor ends = from_values<std::int64_t>({count - 2, count - 1}, {2}, source.device());
  CHECK(numbers_of(index_select(flat, 0, ends)) == Numbers{5, 1});
  check_marked(index_select(source, 0, arange(rows, DType::i32, source.device()).flip({0})), 1,
               columns - 2, 5);
  index_copy(flat, 0, ends, from_values<std::uint8_t>({1, 9}, {2}, source.device()));
  check_marked(source, 1, count - 1, 9);
}

TEST_CASE("rows, products and random fills pass 2^32 elements", "[.huge]") {
  const Tensor source = marked(DType::bf16);
  const Tensor flat = source.view({count});
  CHECK(numbers_of(topk(flat, 2).indices) == Numbers{count - 2, 0});
  const Tensor ones = full({1, columns}, 1.0F, {}, source.device());
  CHECK(numbers_of(linear(ones, source).slice(1, -2, rows)) == Numbers{columns, columns + 4});
  {
    const Tensor shares = softmax(source);
    CHECK(argmax(shares).item<std::int64_t>() == count - 2);
    const double share = std::exp(4) / (std::exp(4) + columns - 1);
    CHECK(std::abs(max(shares).item<double>() / share - 1) < 0.01);
  }

  // The end of one long fill is what a generator gives after skipping the rest.
  Generator whole(3);
  Generator skipping(3);
  fill_uniform(flat, 0, 1, {.generator = &whole});
  skipping.advance((count - 8) / 4);
  CHECK(flat.slice(0, count - 8, count).to_vector<float>() ==
        rand({8}, DType::bf16, Device(), {.generator = &skipping}).to_vector<float>());
}

TEST_CASE("quantised weights pass 2^32 elements", "[.huge]") {
  constexpr std::int64_t width = 65'536;
  const Device tested = device_under_test();
  // With 127 in each block, its scale is 1.
  const QuantizedTensor weight = [&] {
    const Tensor source = full({rows, width}, 127, DType::bf16, tested);
    fill(source.select(0, -1).select(0, -2), -127);
    return quantize(source, QuantFormat::q8_0);
  }();
  for (const std::int64_t batch : {1, 6}) {
    const Tensor input = zeros({batch, width}, tested);
    fill(input.slice(1, -2, width), 127);
    const Tensor ends = linear(input, weight).select(0, -1).slice(0, -2, rows);
    CHECK(numbers_of(round(ends / 127 / 127)) == Numbers{2, 0});
  }
  const Tensor last_row = index_select(weight, 0, full({}, rows - 1, DType::i32, tested));
  CHECK(numbers_of(last_row.slice(1, -3, width)) == Numbers{127, -127, 127});
  const Tensor values = weight.dequantize(DType::bf16);
  CHECK(argmin(values).item<std::int64_t>() == rows * width - 2);
  CHECK(min(values.slice(0, 0, -1)).item<int>() == 127);
}

TEST_CASE("attention's cache passes 2^32 elements", "[.huge]") {
  constexpr std::int64_t keys = (std::int64_t{1} << 25) + 100;
  const Device tested = device_under_test();
  const Tensor cache = zeros({1, keys, 128}, DType::bf16, tested);
  fill(cache.select(1, -2), 5);  // Its score is 57, which outweighs all the others.
  const Tensor past = full({}, keys - 2, DType::i64, tested);
  for (const std::int64_t heads : {1, 16}) {
    const Tensor result =
        scaled_dot_product_attention(ones({heads, 1, 128}, DType::bf16, tested), cache, cache,
                                     {.is_causal = true, .past = past});
    CHECK(numbers_of(min(result)) == Numbers{5});
  }
}

TEST_CASE("images pass 2^32 elements", "[.huge]") {
  {
    const Tensor image = marked(DType::u8).view({1, 1, rows, columns});
    const Tensor pooled = max_pool2d(image, {4, 2});
    CHECK(argmax(pooled).item<std::int64_t>() == count / 8 - 1);
    CHECK(sum(pooled).item<std::int64_t>() == count / 8 + 4);
    const Tensor enlarged = interpolate(pooled, {.size = {rows, columns}});
    CHECK(argmax(enlarged).item<std::int64_t>() == count - 3 * columns - 2);
    CHECK(sum(enlarged).item<std::int64_t>() == count + 8 * 4);
  }
  const Tensor image = marked(DType::bf16).view({1, 4, rows / 4, columns});
  for (const std::int64_t groups : {1, 4}) {
    // The last window ends at the mark.
    const Tensor weight = ones({4, 4 / groups, 1, 1}, DType::bf16, image.device());
    const Tensor sums = conv2d(image, weight, {.stride = 64, .groups = groups}).select(1, 3);
    CHECK(argmax(sums).item<std::int64_t>() == sums.numel() - 1);
    CHECK(sum(sums.to(DType::i32)).item<std::int64_t>() == sums.numel() * 4 / groups + 4);
  }
  group_norm(image, 1, {.out = image});
  CHECK(argmax(image).item<std::int64_t>() == count - 2);
  CHECK(std::abs(max(image).item<double>() * std::sqrt(1e-5) / 4 - 1) < 0.01);
}

TEST_CASE("scatters and nonzero pass 2^32 elements", "[.huge]") {
  const Device tested = device_under_test();
  const Tensor flat = zeros({count}, DType::boolean, tested);
  const Tensor places = from_values<std::int64_t>({count - 2, 3}, {2}, tested);
  scatter(flat, 0, places, true, {.out = flat});
  CHECK(numbers_of(nonzero(flat)) == Numbers{3, count - 2});
  CHECK(numbers_of(nonzero(flat.view({rows, columns}))) == Numbers{0, 3, rows - 1, columns - 2});
  const Tensor bytes = flat.bitcast(DType::u8);
  scatter_add(bytes, 0, places, full({2}, 4, DType::u8, tested), {.out = bytes});
  CHECK(numbers_of(bytes.slice(0, -3, count)) == Numbers{0, 5, 0});
}

}  // namespace tenon::test::huge
