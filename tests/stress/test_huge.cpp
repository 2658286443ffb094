// Tensors of more than 2^32 elements. The conformance suite's [huge] has the copies and the ops.
#include <sys/mman.h>

#include <functional>

#include "streams/rig.hpp"
#include "support/folder.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

using enum DType;
using Operands = std::vector<Tensor>;

/// Zeros, of which only the pages that are written get memory.
Tensor sparse(const Shape& shape, const Shape& strides, DType dtype) {
  std::size_t bytes = bits_of(dtype) / 8;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    bytes += (shape[axis] - 1) * strides[axis] * bits_of(dtype) / 8;
  }
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return wrap(memory, shape, dtype,
              {.strides = strides, .deleter = [bytes](void* data) { munmap(data, bytes); }});
}

/// A copy of `tensor` with another stride along one axis.
Tensor spread(const Tensor& tensor, int axis, std::int64_t stride) {
  Shape strides = tensor.strides();
  strides[axis] = stride;
  Tensor result = sparse(tensor.shape(), strides, tensor.dtype());
  copy(tensor, result);
  return result;
}

/// `op` gets `operands` and then an output, which may be undefined. Spreading any one axis of any
/// of them must not change its result, which the conformance suite checks. The first stride fits 32
/// bits, though its multiples do not.
void check_far(const char* name, Operands operands,
               const std::function<Tensor(const Operands&)>& op) {
  operands.emplace_back();
  const Tensor expected = op(operands);
  operands.back() = empty_like(expected);
  for (std::size_t operand = 0; operand < operands.size(); ++operand) {
    for (int axis = 0; axis < operands[operand].rank(); ++axis) {
      // Blocks have no gaps within a row.
      if (operands[operand].dtype() == u8 && axis == operands[operand].rank() - 1) continue;
      for (const std::int64_t stride :
           {(std::int64_t{1} << 31) - 64, (std::int64_t{1} << 32) + 64}) {
        CAPTURE(name, operand, axis, stride);
        Operands far = operands;
        far[operand] = spread(operands[operand], axis, stride);
        fill(far.back(), 99);
        op(far);
        CHECK(allclose(far.back().to(f32), expected.to(f32), {.rtol = 0.02, .atol = 0.02}));
      }
    }
  }
}

}  // namespace

TEST_CASE("views reach past 2^32 elements", "[far]") {
  constexpr std::int64_t step = (std::int64_t{1} << 31) + 2;
  const Tensor all = sparse({4, step}, {step, 1}, f32);
  const Tensor far = all.slice(1, step - 2, step);
  copy(arange(8).view({4, 2}), far);
  CHECK(all.span<const float>()[4 * step - 1] == 7);
  CHECK(far.transpose().to(bf16).to_vector<int>() == Ints{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK((far + far.flip({0})).to_vector<int>() == Ints{6, 8, 6, 8, 6, 8, 6, 8});
  CHECK(sum(far, 0).to_vector<int>() == Ints{12, 16});
  CHECK(cumsum(far, 1).to_vector<int>() == Ints{0, 1, 2, 5, 4, 9, 6, 13});
  CHECK(matmul(far.transpose(), far).to_vector<int>() == Ints{56, 68, 68, 84});
  CHECK(index_select(all.view({-1}), 0, full({1}, 3 * step - 1)).to_vector<int>() == Ints{5});
  const Tensor flat = all.view({-1});
  index_add(flat, 0, full({2}, 3 * step - 1), ones({2}), {.out = flat});
  scatter(flat, 0, full({1}, 3 * step - 2), 9, {.out = flat});
  CHECK(far.select(0, 2).to_vector<int>() == Ints{9, 7});
  const Rig rig(bytes_only);
  CHECK(far.to(rig.device).select(0, 3).to_vector<int>() == Ints{6, 7});
}

TEST_CASE("the operands of quantised products and attention reach past 2^32 elements", "[far]") {
  manual_seed(1);
  for (const QuantFormat format : {QuantFormat::q8_0, QuantFormat::q4_k}) {
    const Tensor blocks = quantize(randn({2, 20, 256}), format).bytes();
    const auto weight = [&](const Tensor& bytes) { return QuantizedTensor(format, bytes); };
    check_far("quantize", {randn({4, 256})}, [&](const Operands& x) {
      return quantize(x[0], format).dequantize(f32, {.out = x[1]});
    });
    check_far("index_select", {blocks, randint(0, 20, {4})}, [&](const Operands& x) {
      return index_select(weight(x[0]), 1, x[1], {.out = x[2]});
    });
    for (const std::int64_t rows : {1, 4, 9}) {
      check_far("linear", {randn({2, rows, 256}), blocks, randn({2, 20})},
                [&](const Operands& x) { return linear(x[0], weight(x[1]), x[2], {.out = x[3]}); });
    }
  }
  for (const std::int64_t queries : {1, 20}) {
    const Tensor cache = randn({2, 40, 16}, bf16);
    check_far("attention", {randn({4, queries, 16}), cache, cache, randn({4, queries, 40})},
              [](const Operands& x) {
                return scaled_dot_product_attention(x[0], x[1], x[2], {.mask = x[3], .out = x[4]});
              });
  }
  check_far("rope", {randn({4, 5, 16}), arange(5)},
            [](const Operands& x) { return rope(x[0], x[1], {.out = x[2]}); });
}

TEST_CASE("images and indexed tensors reach past 2^32 elements", "[far]") {
  manual_seed(2);
  for (const DType dtype : {f32, bf16}) {
    const Tensor image = randn({2, 8, 12, 12}, dtype);
    for (const auto& [groups, exact] : {std::pair{1, false}, {1, true}, {8, true}}) {
      const Tensor weight = randn({8, 8 / groups, 3, 3}, dtype);
      ConvOptions options{.padding = 1, .groups = groups, .exact = exact};
      check_far("conv2d", {image, weight, randn({8}), image}, [&](const Operands& x) {
        options.residual = x[3];
        options.out = x[4];
        return conv2d(x[0], x[1], x[2], options);
      });
    }
  }
  const Tensor image = randn({2, 4, 6, 6});
  check_far("conv_transpose2d", {image, randn({4, 4, 2, 2})}, [](const Operands& x) {
    return conv_transpose2d(x[0], x[1], {.stride = 2, .out = x[2]});
  });
  check_far("max_pool2d", {image},
            [](const Operands& x) { return max_pool2d(x[0], 2, {.out = x[1]}); });
  check_far("group_norm", {image},
            [](const Operands& x) { return group_norm(x[0], 2, {.out = x[1]}); });

  const Tensor table = randn({4, 100});
  const Tensor places = argsort(randn({4, 100}));
  check_far("argsort", {table}, [](const Operands& x) { return argsort(x[0], {.out = x[1]}); });
  check_far("nonzero", {table > 2}, [](const Operands& x) { return nonzero(x[0], {.out = x[1]}); });
  check_far("scatter", {table, places, table},
            [](const Operands& x) { return scatter(x[0], 1, x[1], x[2], {.out = x[3]}); });
  check_far("scatter_add", {table, places % 7, table},
            [](const Operands& x) { return scatter_add(x[0], 1, x[1], x[2], {.out = x[3]}); });
  check_far("index_add", {table, randint(0, 4, {4}), table},
            [](const Operands& x) { return index_add(x[0], 0, x[1], x[2], {.out = x[3]}); });
}

TEST_CASE("a GGUF file holds more than 2^32 bytes of blocks", "[.huge]") {
  constexpr std::int64_t rows = 65'540;
  const Tensor blocks = quantize(ones({1, 65'536}), QuantFormat::q8_0).bytes();
  const Tensor all = repeat(blocks, {rows, 1});
  copy(quantize(full({65'536}, 127.0F), QuantFormat::q8_0).bytes(), all.select(0, -1));
  Weights weights{{"z", full({2}, 3.0F)}};
  weights.set_quantized("all", {QuantFormat::q8_0, all});
  const Folder folder;
  save(folder.path("huge.gguf"), weights);
  const Checkpoint file(folder.path("huge.gguf"));
  CHECK(file.read("z").to_vector<int>() == Ints{3, 3});
  const auto check_end = [](const Tensor& last_rows) {
    CHECK(round(mean(last_rows, 1)).to_vector<int>() == Ints{1, 127});
  };
  check_end(file.read_slice("all", {{.start = rows - 2}}, {.dequantize = true}));
  for (const bool map : {false, true}) {
    check_end(file.read_quantized("all", {}, {.map = map}).slice(0, -2, rows).dequantize());
  }
}

TEST_CASE("a file holds a tensor of more than 2^32 elements", "[.huge]") {
  constexpr std::int64_t count = (std::int64_t{1} << 32) + 1000;
  const Tensor tensor = full({count}, 1, f8_e4m3);
  fill(tensor.slice(0, count - 2, count), 3);
  for (const char* name : {"huge.safetensors", "huge.npz"}) {
    const Folder folder;
    const bool is_numpy = std::string_view(name).ends_with("npz");
    save(folder.path(name), {{"all", is_numpy ? tensor.bitcast(u8) : tensor}});
    const Checkpoint file(folder.path(name));
    const Tensor end = file.read_slice("all", {{.start = count - 3}}).bitcast(f8_e4m3);
    CHECK(end.to_vector<int>() == Ints{1, 3, 3});
    const Tensor loaded = file.read("all").bitcast(f8_e4m3);
    CHECK(argmax(loaded).item<std::int64_t>() == count - 2);
    CHECK(min(loaded).item<int>() == 1);
  }
}

}  // namespace tenon::test
