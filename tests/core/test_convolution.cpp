// The core's part of convolutions and fused products. tests/conformance checks the values.
#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {

TEST_CASE("a convolution's result is channels-last if its input or its weight is", "[ops]") {
  const Tensor input = ones({2, 3, 5, 6});
  const Tensor weight = ones({4, 3, 2, 2});
  const Shape channels_last{80, 1, 20, 4};
  CHECK(conv2d(input, weight).is_contiguous());
  CHECK(conv2d(ones({2, 5, 6, 3}).permute({0, 3, 1, 2}), weight).strides() == channels_last);
  CHECK(conv2d(input, ones({4, 2, 2, 3}).permute({0, 3, 1, 2})).strides() == channels_last);
  CHECK(conv2d(input, ones({3, 2, 2, 4}).permute({3, 0, 1, 2})).strides() == channels_last);
  CHECK(conv1d(ones({7, 3}).transpose(), ones({4, 3, 2})).strides() == Shape{1, 4});
}

TEST_CASE("a product or a convolution may write over its input and its residual", "[ops]") {
  const Tensor x = from_values<float>({1, 2, 3, -40}, {2, 2});
  linear(x, ones({2, 2}), {.residual = x, .activation = Activation::relu, .out = x});
  CHECK(x.to_vector<float>() == std::vector<float>{4, 5, 0, 0});
  const Tensor signal = from_values<float>({1, 2, 3, 4}, {1, 4});
  conv1d(signal, ones({1, 1, 3}), {.padding = "same", .residual = signal, .out = signal});
  CHECK(signal.to_vector<float>() == std::vector<float>{4, 8, 12, 11});
}

TEST_CASE("a convolution never unfolds its whole input", "[ops]") {
  // The cpu has a kernel for f32, and runs the decomposition for f64.
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor input = ones({1, 2, 1 << 16}, dtype);
    const Tensor weight = ones({1, 2, 64}, dtype);
    CHECK(peak_bytes_of([&] { (void)conv1d(input, weight); }) < 12 * input.storage_bytes());
    CHECK(peak_bytes_of([&] { (void)conv1d(input, weight, {.dilation = 1000}); }) <
          12 * input.storage_bytes());
  }
}

TEST_CASE("convolutions and epilogues refuse bad arguments", "[ops]") {
  const Tensor x = ones({1, 4, 5, 5});
  const Tensor w = ones({6, 4, 3, 3});
  const auto refuses = [](const std::function<Tensor()>& call, const std::string& cause) {
    CHECK_THROWS_WITH(call(), contains(cause));
  };
  refuses([&] { return conv1d(x, w); }, "conv1d: the input is f32[1, 4, 5, 5]");
  refuses([&] { return conv2d(x, ones({6, 4, 3})); }, "the weight is f32[6, 4, 3]");
  refuses([&] { return conv2d(x, ones({6, 4, 0, 3})); }, "a kernel that is not empty");
  refuses([&] { return conv2d(x.to(DType::i32), w); }, "i32");
  refuses([&] { return conv2d(x.to(DType::bf16), w); }, "is wider than the input");
  refuses([&] { return conv2d(x, w, {.groups = 2}); }, "has 4 channels");
  refuses([&] { return conv2d(x, w, {.groups = 0}); }, "groups is 0");
  refuses([&] { return conv2d(x, w, {.stride = 0}); }, "the stride is [0]");
  refuses([&] { return conv2d(x, w, {.padding = {1, 1, 1}}); }, "one or two numbers");
  refuses([&] { return conv2d(x, w, {.padding = "full"}); }, R"(the padding is "full")");
  refuses([&] { return conv2d(x, w, {.stride = 2, .padding = "same"}); }, "needs a stride of 1");
  refuses([&] { return conv2d(x, w, {.dilation = 3}); }, "spans 7 elements");
  refuses([&] { return conv2d(x, w, ones({4})); }, "the bias is f32[4]");
  refuses([&] { return conv2d(x, w, {.residual = x}); }, "the residual, f32[1, 4, 5, 5]");
  refuses([&] { return conv2d(x, w, {.out = x}); }, "cannot write the result");
  const Tensor turned = w.transpose(0, 1);
  refuses([&] { return conv_transpose2d(x, turned, {.output_padding = 1}); },
          "output_padding is 1");
  refuses([&] { return conv_transpose2d(x, turned, {.padding = 4}); }, "leaves no output");
  refuses([&] { return matmul(x, x, {.activation = Activation{9}}); }, "9 is not an activation");
  refuses([&] { return matmul(x, ones({5}), {.bias = ones({5})}); }, "needs a matrix");
}

}  // namespace tenon::test
