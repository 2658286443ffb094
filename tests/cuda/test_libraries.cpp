// The routes through cuBLASLt and cuDNN, against the cpu in f64. These run on a GPU too, where only
// the results are checked: the double alone can say which route a job took.
#include <cmath>
#include <limits>
#include <tenon/ops.hpp>
#include <tenon/record.hpp>
#include <tenon/tenon.hpp>

#include "platform/library.hpp"
#include "program.hpp"
#include "support/catch.hpp"

namespace tenon::test {
namespace {

using enum DType;

constexpr double epsilon = 0x1p-23;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

struct Calls {
  int blas = 0;
  int dnn = 0;
};

/// Without its headers, attention that suits cuDNN takes two of cuBLASLt's products.
constexpr Calls fused_attention = HAS_CUDNN ? Calls{.dnn = 1} : Calls{.blas = 2};

/// Returns the result of `work` in f64, on the cpu.
template <class Work>
Tensor expect_calls(Calls expected, Work work) {
  const auto calls_of = platform::Library::find({"libcuda.so.1", "nvcuda.dll"})
                            .optional_function<int (*)(const char*)>("double_calls_of");
  if (calls_of == nullptr) return work().to(Device(), f64);
  const Calls before{calls_of("cublasLtMatmul"), calls_of("cudnnBackendExecute")};
  Tensor result = work().to(Device(), f64);
  CHECK(calls_of("cublasLtMatmul") - before.blas == expected.blas);
  CHECK(calls_of("cudnnBackendExecute") - before.dnn == expected.dnn);
  return result;
}

Tensor normal(const Shape& shape, DType dtype) { return randn(shape).to(device("cuda"), dtype); }

Tensor wide(const Tensor& tensor) {
  if (!tensor.defined()) return tensor;
  return tensor.to(Device(), is_floating(tensor.dtype()) ? f64 : tensor.dtype());
}

/// Within `bound`, and then rounded to `dtype`. Infinities and NaN must be the same.
void check_close(const Tensor& actual, const Tensor& expected, const Tensor& bound, DType dtype) {
  REQUIRE(actual.shape() == expected.shape());
  const double rounding = dtype == bf16 ? 0x1p-8 : dtype == f16 ? 0x1p-11 : 0;
  const auto values = actual.to_vector<double>();
  const auto wanted = expected.to_vector<double>();
  const auto bounds = bound.broadcast_to(actual.shape()).to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double slack = bounds[i] + rounding * (std::abs(wanted[i]) + bounds[i]);
    if (std::isfinite(wanted[i])
            ? std::abs(values[i] - wanted[i]) <= slack
            : values[i] == wanted[i] || (std::isnan(values[i]) && std::isnan(wanted[i]))) {
      continue;
    }
    FAIL("element " << i << " is " << values[i] << ", not " << wanted[i] << " within " << slack);
  }
}

void check_product(Calls calls, const Tensor& left, const Tensor& right,
                   const MatmulOptions& options = {}) {
  const Tensor actual = expect_calls(calls, [&] { return matmul(left, right, options); });
  const Tensor expected = matmul(wide(left), wide(right),
                                 {wide(options.bias), wide(options.residual), options.activation});
  const auto size = [](const Tensor& each) { return each.defined() ? abs(wide(each)) : each; };
  const Tensor sum = matmul(size(left), size(right), {size(options.bias), size(options.residual)});
  const double steps = static_cast<double>(left.size(-1)) + 10;  // With the activation's.
  check_close(actual, expected, sum * (steps * epsilon),
              left.dtype() == right.dtype() ? left.dtype() : f32);
}

struct Attention {
  Attention(DType dtype, const Shape& queries, const Shape& keys)
      : query(normal(queries, dtype)), key(normal(keys, dtype)), value(normal(keys, dtype)) {}

  /// Into f32 for f16, which shows errors below its rounding.
  void check(Calls calls, AttentionOptions options = {}) const {
    const bool is_half = query.dtype() == f16;
    AttentionOptions exact = options;
    exact.mask = wide(options.mask);
    if (is_half) options.out = empty(query.shape(), f32, query.device());
    const Tensor actual = expect_calls(
        calls, [&] { return scaled_dot_product_attention(query, key, value, options); });
    // For values of up to 5. In f16 it is well within the documented bound, which at these scores
    // would not notice weights that were rounded to f16.
    const double bound = 5 * (is_half ? 100 * epsilon : 0x1p-7);
    check_close(actual, scaled_dot_product_attention(wide(query), wide(key), wide(value), exact),
                full({}, bound, f64), is_half ? f32 : bf16);
  }

  void spoil_keys(std::int64_t first, std::int64_t end) const {
    fill(key.slice(-2, first, end), not_a_number);
    fill(value.slice(-2, first, end), not_a_number);
  }

  Tensor query, key, value;
};

void check_convolution(Calls calls, const Tensor& input, const Tensor& weight, const Tensor& bias,
                       const ConvOptions& options) {
  const Tensor actual = expect_calls(calls, [&] { return conv2d(input, weight, bias, options); });
  ConvOptions exact = options;
  exact.residual = wide(options.residual);
  exact.exact = true;
  // No product here is above 25.
  const auto depth = static_cast<double>(weight.numel()) / static_cast<double>(weight.size(0)) + 2;
  check_close(actual, conv2d(wide(input), wide(weight), wide(bias), exact),
              full({}, depth * depth * 25 * epsilon, f64), input.dtype());
}

}  // namespace

TEST_CASE("a product of f32 by bf16 is one of cuBLASLt's, whichever side is which") {
  manual_seed(1);
  check_product({1}, normal({9, 131}, f32), normal({129, 131}, bf16).transpose(),
                {.bias = normal({129}, bf16)});
  check_product({1}, normal({128, 130}, bf16), normal({130, 128}, f32).flip({1}).slice(1, 0, 20));
  check_product({1}, normal({2, 9, 128}, f32), normal({2, 128, 128}, bf16));
  check_product({0}, normal({8, 128}, f32), normal({128, 128}, bf16));
  check_product({0}, normal({9, 128}, f32), normal({128, 128}, f16));
}

TEST_CASE("that product keeps every bit of an f32, of any magnitude") {
  manual_seed(2);
  const Tensor exponents = arange(-149 * 4, 125 * 4, 1, f64).slice(0, 0, 1024) / 4 + 17.5;
  Tensor values = empty({10, 128});
  copy((pow(2.0, exponents) * (rand({1024}).to(f64) + 1)).view({8, 128}), values.slice(0, 0, 8));
  copy(randn({128}) * 0x1p-140, values.select(0, 8));
  copy((rand({128}) * 0x1p-7 - 1) * std::numeric_limits<float>::max(), values.select(0, 9));
  const Tensor identity = (arange(128).unsqueeze(1) == arange(128)).to(device("cuda"), bf16);
  const Tensor product =
      expect_calls({1}, [&] { return matmul(values.to(device("cuda")), identity); });
  check_close(product, wide(values), zeros({}, f64), f32);
}

TEST_CASE("infinities and NaN pass through that product as the formula says") {
  manual_seed(3);
  const Tensor left = normal({9, 128}, f32);
  const Tensor right = normal({128, 128}, bf16);
  fill(left.select(0, 0).select(0, 1), infinity);
  fill(left.select(0, 1).select(0, 2), not_a_number);
  fill(left.select(0, 2), 1);  // Its later parts are 0.
  fill(right.select(0, 5).select(0, 7), -infinity);
  check_product({1}, left, right);
}

TEST_CASE("cuBLASLt adds a residual, and makes the sums for any other epilogue") {
  manual_seed(4);
  const Tensor left = normal({2, 12, 8}, bf16);
  const Tensor right = normal({2, 8, 16}, bf16);
  const Tensor bias = normal({16}, bf16);
  fill(left.select(0, 0).select(0, 0), not_a_number);
  for (const Activation activation : {Activation::none, Activation::relu, Activation::gelu}) {
    check_product({1}, left, right, {bias, normal({2, 12, 24}, bf16).slice(2, 4, 20), activation});
    check_product({1}, left, right, {bias, normal({12, 16}, bf16), activation});
    check_product({1}, left, right, {bias, normal({16}, f32), activation});
  }
}

TEST_CASE("cuDNN takes attention in bf16, plain or causal, with groups of heads") {
  manual_seed(5);
  Attention(bf16, {2, 33, 8}, {2, 40, 8}).check(fused_attention);
  Attention grouped(bf16, {1, 4, 32, 16}, {1, 1, 50, 16});
  grouped.spoil_keys(45, 50);
  grouped.check(fused_attention, {.is_causal = true});
  grouped.check(fused_attention, {.is_causal = true, .past = 13, .scale = 0.5});

  Attention interleaved(bf16, {2, 32, 4, 8}, {2, 32, 2, 8});
  for (Tensor* each : {&interleaved.query, &interleaved.key, &interleaved.value}) {
    *each = each->transpose(1, 2);
  }
  interleaved.check(HAS_CUDNN ? fused_attention : Calls{8}, {.is_causal = true});
}

TEST_CASE("cuBLASLt takes attention in f16, and that which cuDNN does not") {
  manual_seed(6);
  Attention(f16, {4, 33, 9}, {2, 37, 9}).check({4}, {.is_causal = true, .past = 2});
  Attention(f16, {3, 32, 8}, {3, 40, 8}).check({2}, {.softcap = 2});
  Attention(bf16, {2, 40, 8}, {2, 32, 8}).check({2}, {.is_causal = true});
  Attention(bf16, {2, 32, 8}, {2, 32, 8}).check({2}, {.scale = -0.3});
  for (const DType dtype : {f16, bf16}) {
    const Attention windowed(dtype, {530, 8}, {600, 8});  // Two blocks of queries.
    windowed.spoil_keys(0, 31);
    windowed.spoil_keys(580, 600);
    windowed.check({4}, {.past = 50, .window = 20});
  }
}

TEST_CASE("a mask of keys hides their values from cuBLASLt, and all of them gives zeros") {
  manual_seed(7);
  const Attention padded(f16, {3, 32, 8}, {3, 36, 8});
  padded.spoil_keys(30, 36);
  const Tensor lengths = from_values<int>({30, 0, 7}, {3, 1, 1}, device("cuda"));
  const Tensor seen = arange(36, i32, device("cuda")) < lengths;
  padded.check({2}, {.mask = seen});
  padded.check({2}, {.mask = where(seen, normal({36}, f32), -infinity), .past = 2, .window = 5});
}

TEST_CASE("Tenon's own kernel takes the rest of attention") {
  manual_seed(8);
  Attention(bf16, {2, 4, 8}, {2, 40, 8}).check({});
  const Attention square(bf16, {32, 8}, {32, 8});
  square.check({}, {.mask = normal({32, 32}, f32)});
  square.check({}, {.past = 10, .window = 4});  // The last queries see no key.
}

TEST_CASE("recorded and captured routes give the bits that they give at once") {
  manual_seed(9);
  for (const DType dtype : {bf16, f16}) {
    const Attention in(dtype, {2, 32, 8}, {2, 32, 8});
    const Tensor result = empty({2, 32, 8}, dtype, device("cuda"));
    const auto work = [&] {
      scaled_dot_product_attention(in.query, in.key, in.value, {.is_causal = true, .out = result});
    };
    record(device("cuda"), work).replay();
    const auto replayed = result.to_vector<float>();
    CudaProgram program;
    const StreamScope scope(program.borrow());
    fill(result, 0);
    program.begin_capture();
    work();
    program.end_capture();
    program.replay();
    CHECK(result.to_vector<float>() == replayed);
    fill(result, 0);
    work();
    CHECK(result.to_vector<float>() == replayed);
  }
}

#if HAS_CUDNN
TEST_CASE("cuDNN takes convolutions without gaps, in either order of the channels") {
  manual_seed(10);
  const auto channels_last = [](const Tensor& each) {
    return each.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2});
  };
  for (const DType dtype : {f32, bf16, f16}) {
    const Tensor input = normal({2, 3, 7, 6}, dtype);
    const Tensor weight = normal({4, 3, 3, 2}, dtype);
    const Tensor bias = normal({4}, dtype);
    fill(input.select(0, 1).select(0, 0).select(0, 0), not_a_number);
    check_convolution({.dnn = 1}, input, weight, {}, {.stride = {2, 3}, .padding = {1, 0}});
    check_convolution({.dnn = 1}, input, weight, bias,
                      {.padding = "same",
                       .dilation = {2, 1},
                       .residual = normal({2, 4, 7, 6}, dtype),
                       .activation = Activation::relu});
    check_convolution({.dnn = 1}, channels_last(input), channels_last(weight), bias, {});
    check_convolution({.dnn = 1}, channels_last(input), weight, bias, {});
  }
}
#endif

}  // namespace tenon::test
