// The quantised tensor's views and errors, and where its ops run. The conformance suite has their
// values.
#include "tenon/quantized.hpp"

#include "core/helpers.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {
namespace {

/// In q8_0 with every `d` 1, so that element `i` is `i % 101`.
QuantizedTensor counting_weights(Shape shape, Device device = {}) {
  std::vector<std::uint8_t> bytes;
  for (std::int64_t i = 0; i < shape.numel(); ++i) {
    if (i % 32 == 0) bytes.insert(bytes.end(), {0x00, 0x3C});
    bytes.push_back(static_cast<std::uint8_t>(i % 101));
  }
  shape[shape.size() - 1] = shape.back() / 32 * 34;
  return {QuantFormat::q8_0, from_values(bytes, shape, device)};
}

}  // namespace

TEST_CASE("a quantised tensor describes itself", "[quantized]") {
  const QuantizedTensor experts(parse_quant_format("Q4_K"), zeros({2, 3, 288}, DType::u8));
  CHECK(experts.format() == QuantFormat::q4_k);
  CHECK(experts.shape() == Shape{2, 3, 512});
  CHECK(experts.numel() == 3072);
  CHECK(experts.storage_bytes() == 1728);
  CHECK(to_string(experts) == "q4_k[2, 3, 512]");
  CHECK_FALSE(QuantizedTensor().defined());
}

TEST_CASE("views of a quantised tensor share its blocks", "[quantized]") {
  const QuantizedTensor all = counting_weights({3, 4, 96});
  const Tensor values = counting({3, 4, 96}) % 101;
  const auto check = [&](const auto& view) {
    CHECK(view(all).bytes().shares_storage_with(all.bytes()));
    check_holds(view(all).dequantize().to(DType::i32), view(values).shape(), ints(view(values)));
  };
  check([](const auto& each) { return each.select(0, -1).unsqueeze(-2); });
  check([](const auto& each) { return each.select(1, 2).select(0, 1); });
  check([](const auto& each) { return each.slice(1, 3, 0, -2); });
  check([](const auto& each) { return each.slice(-1, 32, 1000).slice(1, 1, 3); });
  check([](const auto& each) { return each.slice(2, -64, -32); });
  const Tensor picks = from_values<int>({3, 0});
  CHECK(ints(index_select(all, 1, picks)) == ints(index_select(values, 1, picks)));
}

TEST_CASE("empty quantised tensors give empty results", "[quantized]") {
  CHECK(quantize(zeros({0, 256}), QuantFormat::q6_k).dequantize().shape() == Shape{0, 256});
  const QuantizedTensor weight = counting_weights({3, 32});
  CHECK(linear(zeros({0, 32}), weight).shape() == Shape{0, 3});
  CHECK(linear(zeros({2, 32}), weight.slice(0, 0, 0)).shape() == Shape{2, 0});
  CHECK(index_select(weight, 0, zeros({0}, DType::i32)).shape() == Shape{0, 32});
  CHECK(ints(linear(zeros({2, 0}), weight.slice(1, 0, 0), full({3}, 7.0))) == Ints(6, 7));
}

TEST_CASE("a quantised linear may write over its input, or in another dtype", "[quantized]") {
  const QuantizedTensor weight = counting_weights({32, 32});
  const Ints sums = ints(sum(counting({32, 32}) % 101, 1));
  const Tensor x = ones({32});
  CHECK(ints(linear(x, weight, {.exact = true, .out = empty({32}, DType::f64)})) == sums);
  linear(x, weight, {.exact = true, .out = x});
  CHECK(ints(x) == sums);
}

TEST_CASE("quantised calls say what is wrong", "[quantized]") {
  const QuantizedTensor weight = counting_weights({3, 64});
  const QuantizedTensor experts = counting_weights({2, 3, 64});
  const Tensor ids = from_values<int>({0});
  constexpr QuantFormat q4_k = QuantFormat::q4_k;
  CHECK_REFUSED("\"q4_k_m\"; expected one of: q4_0 q4_1", parse_quant_format("q4_k_m"));
  CHECK_REFUSED("13 is not a format", quantize(zeros({32}), static_cast<QuantFormat>(13)));
  CHECK_REFUSED("q4_k needs rows that are a multiple of 256 elements, and the input is f32[8, 288]",
                quantize(zeros({8, 288}), q4_k));
  CHECK_REFUSED("i32[256] is not of floats", quantize(counting({256}), q4_k));
  CHECK_REFUSED("q4_k cannot hold the value inf", quantize(ones({256}) / 0, q4_k));
  CHECK_OVERFLOWS("q4_k cannot hold the value -1e+30", quantize(full({256}, -1e30), q4_k));
  CHECK_REFUSED("multiple of 144", QuantizedTensor(q4_k, zeros({2, 72}, DType::u8)));
  CHECK_REFUSED("the bytes are i8[144]", QuantizedTensor(q4_k, zeros({144}, DType::i8)));
  CHECK_REFUSED("have gaps", QuantizedTensor(q4_k, zeros({144, 2}, DType::u8).transpose()));
  CHECK_REFUSED("0:48:1 cuts the blocks of q8_0[3, 64]", weight.slice(1, 0, 48));
  CHECK_REFUSED("cuts the blocks", weight.slice(1, 0, 64, 2));
  CHECK_REFUSED("stored in blocks", weight.select(-1, 0));
  CHECK_REFUSED("stored in blocks", index_select(weight, 1, ids));
  CHECK_REFUSED("must stay along its last axis", weight.unsqueeze(2));
  CHECK_REFUSED("index 3 is out of range for axis 0 of q8_0[3, 64]", weight.select(0, 3));
  CHECK_REFUSED("axis 2 is out of range for q8_0[3, 64]", weight.size(2));
  CHECK_REFUSED("must be i32 or i64", index_select(weight, 0, zeros({1})));
  CHECK_REFUSED("decodes to floats, and not to i8", weight.dequantize(DType::i8));
  CHECK_REFUSED("have 32 and 64 elements", linear(zeros({32}), weight));
  CHECK_REFUSED("must be [out, in]", linear(zeros({64}), weight.select(0, 0)));
  CHECK_REFUSED("needs one of [3]", linear(zeros({64}), weight, zeros({2})));
  CHECK_REFUSED("broadcast to [experts, rows, in]", linear(zeros({3, 1, 64}), experts));
  CHECK_REFUSED("move one with `to`", linear(zeros({64}, opaque()), weight));
}

TEST_CASE("a device with no ops leaves each quantised call to the host", "[quantized]") {
  const Device device = opaque();
  const Tensor values = counting({3, 64}) % 101;
  const QuantizedTensor weight = counting_weights({3, 64}, device);
  const Tensor x = ones({64}).to(device);
  const std::uint64_t before = device.fallback_count(Fallback::quantized);
  CHECK(ints(weight.dequantize()) == ints(values));
  CHECK(ints(linear(x, weight, {.exact = true})) == ints(sum(values, 1)));
  CHECK(ints(index_select(weight, 0, from_values<int>({2}, {1}, device))) ==
        ints(values.select(0, 2)));
  const QuantizedTensor rounded = quantize(x, QuantFormat::q4_0);
  CHECK(rounded.device() == device);
  CHECK(ints(rounded.to(Device()).dequantize()) == Ints(64, 1));
  CHECK(device.fallback_count(Fallback::quantized) == before + 4);
}

TEST_CASE("a device with ABI 1.0's ops decodes every format by itself", "[quantized]") {
  const Device device = basic_ops();
  device.set_strict(true);
  Generator generator(14);
  const Tensor values = randn({3, 512}, DType::f32, Device(), {.generator = &generator});
  for (int format = 0; format < quant_format_count; ++format) {
    const QuantizedTensor weight = quantize(values, static_cast<QuantFormat>(format));
    INFO(weight);
    CHECK(weight.to(device).slice(1, 256, 512).dequantize().to_vector<float>() ==
          weight.slice(1, 256, 512).dequantize().to_vector<float>());
  }
}

TEST_CASE("the decomposition's memory does not grow with the weight", "[quantized]") {
  const Device device = basic_ops();
  const FreshMemory fresh(device);
  device.set_strict(true);
  // Rows of three kinds, which as f32 would take 52 MiB.
  constexpr std::int64_t rows = 3300;
  const Tensor kinds = arange(rows, DType::i32, device) % 3;
  const QuantizedTensor three = counting_weights({3, 4096}, device);
  const QuantizedTensor weight(three.format(), index_select(three.bytes(), 0, kinds));
  const Ints sums = ints(index_select(sum(counting({3, 4096}) % 101, 1), 0, kinds.to(Device())));
  const auto leave_room = [&](std::int64_t bytes) {
    device.release_cached();
    device.set_memory_limit(device.memory_usage().reserved_bytes + bytes);
  };
  const Tensor values = empty({rows, 4096}, DType::f16, device);
  leave_room(32 * mib);
  CHECK(ints(linear(ones({4096}, device), weight)) == sums);
  leave_room(16 * mib);
  const Tensor totals = empty({rows}, DType::f32, device);
  CHECK(ints(sum(weight.dequantize(DType::f16, {.out = values}), 1, {.out = totals})) == sums);
  fill(values, 0);
  index_select(three, 0, kinds, {.dtype = DType::f16, .out = values});
  CHECK(ints(sum(values, 1, {.out = totals})) == sums);
}

}  // namespace tenon::test
