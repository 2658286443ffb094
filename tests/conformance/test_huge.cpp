// Tensors of more than 2^32 elements. These cases need about 20 GiB, and run only when named.
#include <cmath>

#include "conformance/device_under_test.hpp"
#include "support/catch.hpp"
#include "tenon/ops.hpp"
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

}  // namespace tenon::test::huge
