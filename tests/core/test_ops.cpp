// The core's part of the ops: dtypes, shapes, outputs, errors and `fuse`. tests/conformance checks
// the values.
#include <cmath>
#include <stdexcept>
#include <string_view>

#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

using Floats = std::vector<float>;

Tensor ones_of(DType dtype, const Shape& shape = {2}) { return full(shape, 1, dtype); }
Tensor ramp_of(const Shape& shape) { return counting(shape).to(DType::f32); }
std::string kind_of(const Tensor& tensor) { return describe(tensor.dtype(), tensor.shape()); }

constexpr std::string_view dtype_letters = "?BbhHiIl45eyfd";
constexpr DType lettered_dtypes[] = {DType::boolean, DType::u8,      DType::i8,  DType::i16,
                                     DType::u16,     DType::i32,     DType::u32, DType::i64,
                                     DType::f8_e4m3, DType::f8_e5m2, DType::f16, DType::bf16,
                                     DType::f32,     DType::f64};

/// The letter of the result's dtype, or '-' if the operands have none in common.
char letter_of(const std::function<Tensor()>& op) try {
  const DType dtype = op().dtype();
  std::size_t place = 0;
  while (lettered_dtypes[place] != dtype) ++place;
  return dtype_letters[place];
} catch (const std::invalid_argument&) {
  return '-';
}

}  // namespace

TEST_CASE("dtypes are promoted as in PyTorch", "[ops]") {
  // From torch.result_type of PyTorch 2.14. For each dtype in turn: a tensor with a tensor of each
  // dtype, with a 0-d tensor of each, and with true, 1 and 1.5; then a 0-d tensor with those three.
  const char* const table[] = {
      "?Bbh-i-l--eyfd ?Bbh-i-l--eyfd ?lf ?lf",  // bool
      "BBhh-i-l--eyfd BBBBBBBB--eyfd BBf BBf",  // u8
      "bhbh-i-l--eyfd bbbbbbbb--eyfd bbf bbf",  // i8
      "hhhh-i-l--eyfd hhhhhhhh--eyfd hhf hhf",  // i16
      "----H-----eyfd HHHHHHHH--eyfd HHf HHf",  // u16
      "iiii-i-l--eyfd iiiiiiii--eyfd iif iif",  // i32
      "------I---eyfd IIIIIIII--eyfd IIf IIf",  // u32
      "llll-l-l--eyfd llllllll--eyfd llf llf",  // i64
      "--------4----- 44444444444444 444 444",  // f8_e4m3
      "---------5---- 55555555555555 555 555",  // f8_e5m2
      "eeeeeeee--effd eeeeeeeeeeeeee eee eee",  // f16
      "yyyyyyyy--fyfd yyyyyyyyyyyyyy yyy yyy",  // bf16
      "ffffffff--fffd ffffffffffffff fff fff",  // f32
      "dddddddd--dddd dddddddddddddd ddd ddd",  // f64
  };
  for (std::size_t row = 0; row < dtype_letters.size(); ++row) {
    const Tensor tensor = ones_of(lettered_dtypes[row]);
    std::string letters;
    for (const Shape& shape : {Shape{2}, Shape{}}) {
      for (const DType dtype : lettered_dtypes) {
        const Tensor other = ones_of(dtype, shape);
        letters += letter_of([&] { return tensor + other; });
        CHECK(letter_of([&] { return other * tensor; }) == letters.back());
      }
      letters += ' ';
    }
    for (const Tensor& each : {tensor, tensor.select(0, 0)}) {
      for (const Scalar number : {Scalar(true), Scalar(1), Scalar(1.5)}) {
        letters += letter_of([&] { return each + number; });
      }
      letters += ' ';
    }
    CHECK(letters == table[row] + std::string(" "));
  }
}

TEST_CASE("each op gives its own kind of dtype", "[ops]") {
  const Tensor bytes = ones_of(DType::u8);
  const Tensor flags = ones_of(DType::boolean);
  const Tensor halves = ones_of(DType::f16);
  CHECK(kind_of(bytes / bytes) == "f32[2]");
  CHECK(kind_of(exp(bytes)) == "f32[2]");
  CHECK(kind_of(exp(halves)) == "f16[2]");
  CHECK(kind_of(relu(bytes)) == "u8[2]");
  CHECK(kind_of(floor_divide(bytes, 2)) == "u8[2]");
  CHECK(kind_of(halves < bytes) == "bool[2]");
  CHECK(kind_of(!halves) == "bool[2]");
  CHECK(kind_of(where(flags, 1, 2)) == "i64[2]");
  CHECK(kind_of(where(flags, halves, 0.5)) == "f16[2]");
  CHECK(kind_of(clamp(bytes, 0.5, 2)) == "f32[2]");
  CHECK(kind_of(sum(flags)) == "i64[]");
  CHECK(kind_of(max(bytes, 0, {.keepdim = true})) == "u8[1]");
  CHECK(kind_of(arange(3)) == "i64[3]");
  CHECK(kind_of(arange(0, 1, 0.25)) == "f32[4]");
  CHECK(kind_of(linear(halves, ones_of(DType::f8_e4m3, {3, 2}))) == "f16[3]");
  check_holds(flags + flags, {2}, {1, 1});
}

TEST_CASE("operators take numbers on either side, and assignments write", "[ops]") {
  const Tensor x = from_values({-3, 0, 4});
  CHECK(ints(10 - x) == Ints{13, 10, 6});
  CHECK(ints(-x % 3) == Ints{0, 0, 2});
  CHECK(ints(floor_divide(7, x)) == Ints{-3, 0, 1});
  CHECK(ints(pow(2, abs(x))) == Ints{8, 1, 16});
  CHECK(ints(0 == x || x >= 4) == Ints{0, 1, 1});
  CHECK(ints(x != 0 && 1 > x) == Ints{1, 0, 0});
  CHECK(ints(max(x, x.flip({0}))) == Ints{4, 0, 4});
  CHECK((x / 2).to_vector<float>() == Floats{-1.5, 0, 2});
  x.slice(0, 1, 3) += 5;
  (x *= 2) -= x.select(0, 0);
  CHECK(ints(x) == Ints{0, 16, 24});

  const Tensor base = from_values({0.25F, 4.0F});
  for (const double exponent : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0}) {
    CHECK(pow(base, exponent).to_vector<double>() ==
          std::vector{std::pow(0.25, exponent), std::pow(4.0, exponent)});
  }
}

TEST_CASE("a number is compared as the tensor's dtype would hold it, and never wraps", "[ops]") {
  CHECK(ints(from_values<std::uint8_t>({44, 255}) < 300) == Ints{1, 1});
  CHECK(ints(clamp(from_values<std::uint8_t>({3, 255}), -5, 300)) == Ints{3, 255});
  CHECK(ints(from_values({1, -1}) == (1LL << 32) + 1) == Ints{0, 0});
  CHECK(ints(full({1}, 0.1, DType::bf16) == 0.1) == Ints{1});
  CHECK(ints(full({1}, 448, DType::f8_e4m3) < 1000) == Ints{1});
  CHECK(ints(full({1}, 1, DType::f8_e8m0) > -1) == Ints{1});
  CHECK((full({1}, 1.0, DType::f64) + 1e-12).item<double>() == 1 + 1e-12);
}

TEST_CASE("an output may overlap the inputs", "[ops]") {
  Tensor x = ramp_of({1000});
  add(x.slice(0, 0, 999), 1, {.out = x.slice(0, 1, 1000)});
  CHECK(ints(x) == ints(counting({1000})));
  x += x.flip({0});
  CHECK(ints(x) == Ints(1000, 999));

  const auto result_in = [](const std::function<void(const Tensor&)>& op) {
    const Tensor square = from_values<float>({1, 2, 3, 4}, {2, 2});
    op(square);
    return ints(square);
  };
  using T = const Tensor&;
  CHECK(result_in([](T a) { a += a.transpose(); }) == Ints{2, 5, 5, 8});
  CHECK(result_in([](T a) { a -= a.select(0, 0); }) == Ints{0, 0, 2, 2});
  CHECK(result_in([](T a) { matmul(a, a, {.out = a}); }) == Ints{7, 10, 15, 22});
  CHECK(result_in([](T a) { sum(a, 1, {.out = a.select(0, 1)}); }) == Ints{1, 2, 3, 7});
  CHECK(result_in([](T a) { cumsum(a.flip({1}), 1, {.out = a}); }) == Ints{2, 3, 4, 7});
  CHECK(result_in([](T a) { topk(a, 2, {.out = {.values = a}}); }) == Ints{2, 1, 4, 3});
  CHECK(result_in([](T a) {
          index_select(a, 0, from_values({1, 0}), {.out = a});
        }) == Ints{3, 4, 1, 2});
  CHECK(result_in([](T a) { index_copy(a, 0, from_values({1, 0}), a); }) == Ints{3, 4, 1, 2});
  const Tensor order = from_values({2, 0, 1});
  gather(order, 0, order, {.out = order});
  CHECK(ints(order) == Ints{1, 2, 0});
}

TEST_CASE("an output is returned, and may have another dtype", "[ops]") {
  const Tensor wide = empty({2}, DType::f64);
  CHECK(add(full({2}, 200, DType::u8), 100, {.out = wide}).id() == wide.id());
  CHECK(ints(wide) == Ints{44, 44});
  CHECK(sum(ones_of(DType::bf16, {257}), {}, {.out = empty({})}).item<float>() == 257);
  CHECK(ints(add(from_values({1, 2, 3}), 4, {.out = empty({3}, DType::i4)})) == Ints{5, 6, 7});

  const Tensor x = ramp_of({2});
  CHECK_REFUSED("add: cannot write the result, f32[2], into f32[3]",
                add(x, x, {.out = empty({3})}));
  CHECK_REFUSED("mul: cannot write the result, f32[2], into i32[2]", counting({2}) *= 0.5);
  CHECK_REFUSED("read-only", x.read_only() += 1);
  CHECK_REFUSED("overlaps itself", neg(x, {.out = empty({1}).broadcast_to({2})}));
  const Tensor both = empty({2}, DType::i64);
  CHECK_REFUSED("overlap", topk(counting({2}), 2, {.out = {both, both}}));
}

TEST_CASE("inputs on different devices are an error that names both", "[ops]") {
  const Tensor here = ramp_of({2, 2});
  const Tensor there = here.to(opaque());
  const char* const both = "f32[2, 2] is on cpu:0, and f32[2, 2] is on opaque:0";
  CHECK_REFUSED(both, here + there);
  CHECK_REFUSED(both, neg(here, {.out = there}));
  CHECK_REFUSED(both, fuse([&](const Value& x) { return x * there; }, here));
  CHECK_REFUSED(both, matmul(here, there));
  CHECK_REFUSED(both, layer_norm(here, {2, 2}, {.bias = there}));
  CHECK_REFUSED(both, scaled_dot_product_attention(here, here, here, {.mask = there}));
  CHECK_REFUSED("on opaque:0, and i32[2] is on cpu:0", index_select(there, 0, counting({2})));
  CHECK_REFUSED("on opaque:0, and f32[2, 2] is on opaque:1", there + here.to(opaque(1)));
  CHECK_REFUSED("the stream is of opaque:0", sum(here, 0, {.stream = Stream(opaque())}));
}

TEST_CASE("ops refuse bad arguments, and say why", "[ops]") {
  const Tensor x = ramp_of({4, 4});
  const Tensor whole = counting({4});
  const Tensor flags = ones_of(DType::boolean);
  CHECK_REFUSED("add: cannot broadcast f32[4, 4] with f32[4, 3]: axis 1 is 4 and 3",
                x + ramp_of({4, 3}));
  CHECK_REFUSED("undefined", x + Tensor());
  CHECK_REFUSED("f8_e4m3 and f32 have no common dtype", x + ones_of(DType::f8_e4m3, {4}));
  for (const DType dtype : {DType::u64, DType::i4, DType::c64}) {
    CHECK_REFUSED("for storage and transfer only", abs(ones_of(dtype)));
    CHECK_REFUSED("for storage and transfer only", sum(ones_of(dtype)));
  }
  CHECK_OVERFLOWS("does not fit in i64", whole + ~std::uint64_t{0});
  CHECK_REFUSED("sub: bool has no such arithmetic", flags - flags);
  CHECK_REFUSED("neg: bool has no such arithmetic", -flags);
  CHECK_REFUSED("pow: an integer has no negative power", pow(whole, -1));
  CHECK_REFUSED("where: the condition is i32", where(whole, x, x));

  CHECK_REFUSED("sum: ", sum(x, 2));
  CHECK_REFUSED("names axis 1 of f32[4, 4] twice", sum(x, {1, -1}));
  CHECK_REFUSED("mean: i32[4] is not of floats", mean(whole));
  CHECK_REFUSED("axis 1 of f32[2, 0] has no elements", argmax(empty({2, 0}), 1));
  CHECK_REFUSED("u8[2] cannot hold positions up to 256",
                argmax(zeros({2, 257}), 1, {.out = empty({2}, DType::u8)}));
  CHECK_REFUSED("topk: cannot take 5 along axis 1", topk(x, 5));
  CHECK_REFUSED("u8[1] cannot hold positions up to 256",
                topk(zeros({257}), 1, {.out = {.indices = empty({1}, DType::u8)}}));
  CHECK_THROWS_AS(arange(0, ~std::uint64_t{0}, std::int64_t{1} << 60), std::overflow_error);
  CHECK_REFUSED("topk: cannot take -1", topk(x, -1));
  CHECK_REFUSED("softmax: i32[4] is not of floats", softmax(whole));
  CHECK_REFUSED("does not end with the axes [3]", layer_norm(x, {3}));
  CHECK_REFUSED("the weight is f32[4, 4], and must have the shape [4]",
                rms_norm(x, {4}, {.weight = x}));

  CHECK_REFUSED("steps of 0 do not lead", arange(0, 5, 0));
  CHECK_REFUSED("steps of 1 do not lead from 5 to 0", arange(5, 0));
  CHECK_OVERFLOWS("too many", arange(0, 1e30));
  CHECK_REFUSED("has no values", fill_uniform(x, 1, 0));
  CHECK_REFUSED("not finite in f32", fill_uniform(x, 0, 1e300));
  CHECK_REFUSED("is not a standard deviation", fill_normal(x, 0, -1));
  CHECK_REFUSED("not of floats", rand({2}, DType::i32));

  CHECK_REFUSED("must be i32 or i64", index_select(x, 0, x));
  CHECK_REFUSED("index 4 is out of range for an axis of 4", index_select(x, 0, whole + 1));
  CHECK_REFUSED("every index is out of range", index_select(empty({0, 2}), 0, whole));
  CHECK_REFUSED("not whole bytes", index_select(ones_of(DType::u4), 0, whole));
  CHECK_REFUSED("must have the rank of f32[4, 4]", gather(x, 0, whole));
  CHECK_REFUSED("be no longer", gather(x, 0, zeros({1, 5}, DType::i32)));
  CHECK_REFUSED("need f32[4, 4]", index_copy(x, 0, whole, ramp_of({3, 4})));

  CHECK_REFUSED("the axes to sum over have 4 and 3 elements", matmul(x, ramp_of({3, 4})));
  CHECK_REFUSED("the leading axes do not broadcast", matmul(empty({2, 4, 4}), empty({3, 4, 4})));
  CHECK_REFUSED("a scalar is no matrix", matmul(x, empty({})));
  CHECK_REFUSED("matmul: i32[4] is not of floats", matmul(x, whole));
  CHECK_REFUSED("is the narrower", matmul(x.to(DType::f16), x.to(DType::bf16)));
  CHECK_REFUSED("is wider than the input", linear(x.to(DType::bf16), x));
  CHECK_REFUSED("must be [out, in]", linear(x, ramp_of({4})));
  CHECK_REFUSED("needs one of [4]", linear(x, x, ramp_of({3})));
}

TEST_CASE("the norms have PyTorch's default eps", "[ops]") {
  const Tensor x = from_values({1e-3F, -1e-3F});
  CHECK(std::fabs(layer_norm(x, {2}).at<float>({0}) - 1e-3 / std::sqrt(1e-6 + 1e-5)) < 1e-6);
  CHECK(std::fabs(rms_norm(x, {2}).at<float>({0}) - 1e-3 / std::sqrt(1e-6 + 0x1p-23)) < 1e-6);
}

TEST_CASE("fuse gives the bits of the separate ops", "[ops]") {
  Generator generator(5);
  const Tensor a = randn({7, 301}, DType::f32, {}, {.generator = &generator});
  const Tensor b = randn({301}, DType::f64, {}, {.generator = &generator});
  const Tensor n = counting({7, 1}).to(DType::i8);
  const auto function = [&](const auto& x, const auto& y, const auto& i) {
    const auto gate = silu(x * 3 + a) / (abs(x) + 0.1);
    return where(gate > 0 && i * 50 > 0, gate * y, gelu(x) - (i * 77) % 5);
  };
  const Tensor fused = fuse(function, a, b, n);
  CHECK(kind_of(fused) == "f64[7, 301]");
  CHECK((fused.to_vector<double>() == function(a, b, n).to_vector<double>()));
}

TEST_CASE("fuse holds a narrow float in f32 until it is told to round", "[ops]") {
  const Tensor x = full({1}, 256, DType::bf16);
  CHECK(((x + 1) - x).item<float>() == 0);
  CHECK(fuse([](const Value& v) { return (v + 1) - v; }, x).item<float>() == 1);
  CHECK(fuse([](const Value& v) { return (v + 1).to(DType::bf16) - v; }, x).item<float>() == 0);

  // What the result does not need has no say in its shape, and the result is never an input.
  const Tensor same = fuse([](const Value& v, const Value& /*w*/) { return v; }, x, empty({3}));
  CHECK(kind_of(same) == "bf16[1]");
  CHECK(!same.shares_storage_with(x));
}

TEST_CASE("fuse states its limits", "[ops]") {
  const Tensor x = ramp_of({30});
  const auto with_tensors = [&](int count) {
    const auto add_elements = [&](Value total) {
      for (int i = 1; i < count; ++i) total += x.select(0, i);
      return total;
    };
    return fuse(add_elements, x);
  };
  CHECK(with_tensors(24).at<float>({0}) == 23 * 12);
  CHECK_REFUSED("fuse: one pass reads at most 24 tensors", with_tensors(25));
  const auto with_negations = [&](int count) {
    const auto negate = [&](Value value) {
      for (int i = 0; i < count; ++i) value = -value;
      return value;
    };
    return fuse(negate, x);
  };
  CHECK(with_negations(255).at<float>({2}) == -2);
  CHECK_REFUSED("fuse: one pass has at most 256 instructions", with_negations(256));

  std::vector<Value> escaped;
  static_cast<void>(fuse([&](const Value& v) { return escaped.emplace_back(v); }, x));
  CHECK_REFUSED("another call of fuse", fuse([&](const Value& v) { return v + escaped[0]; }, x));
  CHECK_REFUSED("another call of fuse", fuse([&](const Value& /*v*/) { return escaped[0]; }, x));
  CHECK_REFUSED("another call of fuse", escaped[0].to(DType::i32));
  const auto with_inner_call = [&](const Value& outer) {
    Value doubled = outer;
    const Tensor negated = fuse([&](const Value& v) { return doubled = outer * 2, -v; }, x);
    return doubled + negated;
  };
  CHECK(fuse(with_inner_call, x).to_vector<float>() == x.to_vector<float>());
  CHECK_REFUSED("give them to fuse", fuse([&](const Value& v) { return neg(v, {.out = x}); }, x));
}

}  // namespace tenon::test
