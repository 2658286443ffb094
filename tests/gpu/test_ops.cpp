// A sample of the ops' specialised kernels, and of the ways to split a job, against the cpu.
// tenon-conformance covers the generic kernels. CTest sets TENON_SPECIALISE_AFTER below these
// sizes.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <tenon/ops.hpp>
#include <tenon/quantized.hpp>
#include <tenon/tenon.hpp>

#include "gpu/tested_backend.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

using enum DType;

/// Makes the same inputs on any device.
class Inputs {
 public:
  explicit Inputs(Device on) : device(on) {}

  /// Whole numbers, so that sums and products are exact in any order.
  Tensor operator()(const Shape& shape, DType dtype, std::int64_t low = -4, std::int64_t high = 4) {
    const Tensor values = empty(shape, i64);
    for (std::int64_t& value : values.span<std::int64_t>()) value = random_.between(low, high);
    // With no spare bytes, so that a sanitizer sees any access past the end.
    Tensor result = empty(shape, dtype, device, device.backend_resource());
    copy(values.to(dtype), result);
    return result;
  }

  const Device device;

 private:
  Random random_{2};
};

/// Keeps the log, and has the device refuse fallbacks.
class StrictLog {
 public:
  StrictLog() {
    set_log_handler([&](LogLevel, std::string_view line) { log.append(line) += '\n'; });
    set_log_level(LogLevel::debug);
    tested.set_strict(true);
  }
  StrictLog(const StrictLog&) = delete;
  StrictLog& operator=(const StrictLog&) = delete;
  ~StrictLog() {
    tested.set_strict(false);
    set_log_level(LogLevel::warn);
    set_log_handler({});
  }

  const Device tested = device(tested_backend);
  std::string log;
};

/// Returns the names of the kernels that were built. `tolerance` is relative to a value, plus 1.
std::string compare_op(const std::function<Tensor(Inputs&)>& op, double tolerance = 0) {
  Inputs on_cpu{Device()};
  const std::vector<double> expected = op(on_cpu).to_vector<double>();
  StrictLog strict;
  Inputs on_device(strict.tested);
  const std::vector<double> actual = op(on_device).to(Device()).to_vector<double>();
  const auto agree = [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           std::abs(a - b) < tolerance * (std::abs(b) + 1);
  };
  const auto [got, wanted] = std::ranges::mismatch(actual, expected, agree);
  if (got != actual.end()) {
    FAIL_CHECK("element " << got - actual.begin() << " is " << *got << ", not " << *wanted << '\n'
                          << strict.log);
  }
  return strict.log;
}

}  // namespace

TEST_CASE("compiled programs match the cpu") {
  const auto mixed = [](double scale) {
    return [=](Inputs& make) {
      const auto program = [&](const Value& a, const Value& row, const Value& b, const Value& n) {
        return where(a < b, a * scale + row, (n % 3).to(f16) / b);
      };
      const Tensor a = make({40, 96}, bf16);
      const Tensor row = make({40, 1}, f32);
      const Tensor b = make({96, 40}, f32).transpose();
      return fuse({.out = a}, program, a, row, b, make({96}, i16));
    };
  };
  CHECK_THAT(compare_op(mixed(0.1)), contains("tenon_map") && contains("RANK=2 LANES=8"));
  CHECK(compare_op(mixed(-7.3)).empty());

  // The last three elements are a launch of their own. A contraction would change the rest.
  const auto odd = [](Inputs& make) {
    const Tensor x = make({65'539}, f32, -1000, 1000);
    return fuse([](const Value& a) { return a * 0.1 - a / 10; }, x);
  };
  CHECK_THAT(compare_op(odd), contains("RANK=1 LANES=4"));
}

TEST_CASE("programs too large to interpret match the cpu") {
  const auto widest = [](Inputs& make) {
    std::vector<Tensor> terms(24);
    for (std::size_t i = 0; i < terms.size(); ++i) {
      terms[i] = make({2, i % 2 == 0 ? 1 : 3, 2, i % 3 == 0 ? 1 : 5}, i32);
    }
    const auto program = [&](Value total) {
      for (std::size_t i = 1; i < 30; ++i) total = total * (i + 2) + terms[i % 24];
      return total;
    };
    return fuse(program, terms[0]);
  };
  CHECK_THAT(compare_op(widest), contains("tenon_map"));
}

TEST_CASE("a program with a hundred changing numbers is one kernel") {
  const auto with_numbers = [](int first) {
    return [=](Inputs& make) {
      const auto program = [&](Value total) {
        for (int i = 0; i < 101; ++i) total = total + (first + i * i);
        return total;
      };
      return fuse(program, make({5}, i64));
    };
  };
  CHECK_THAT(compare_op(with_numbers(1)), contains("tenon_map"));
  CHECK(compare_op(with_numbers(-70'000)).empty());
}

TEST_CASE("a repeated job keeps its bits when it gets a specialised kernel") {
  const StrictLog strict;
  Random random(3);
  const auto draw = [&](const Shape& shape, DType dtype) {
    const Tensor values = empty(shape, f32);
    for (float& value : values.span<float>()) value = float(random.between(-99'999, 99'999)) / 7919;
    return values.to(dtype).to(strict.tested);
  };
  const auto check = [&](const std::string& kernel, const std::function<Tensor()>& job) {
    INFO(kernel);
    const auto bits = [&] { return job().bitcast(u8).to_vector<int>(); };
    const auto is_specialised = [&, start = strict.log.size()] {
      return strict.log.find(kernel + ", TYPE", start) != std::string::npos;
    };
    const std::vector<int> first = bits();
    REQUIRE(!is_specialised());
    for (int run = 0; run < 10'000 && !is_specialised(); ++run) REQUIRE(bits() == first);
    CHECK(is_specialised());
  };
  const Tensor x = draw({6, 200}, f32);
  const Tensor long_row = draw({2600}, f32).slice(0, 2, 2600);
  const Tensor by_rows = draw({9, 200}, bf16);
  const Tensor by_columns = draw({200, 8}, f16);
  check("tenon_reduce", [&] { return sum(x, 1); });
  check("tenon_reduce", [&] { return mean(x.view({100, 12}), 0); });
  check("tenon_reduce", [&] { return max(x * 0, 1); });  // Zeros of both signs.
  check("tenon_scan", [&] { return cumsum(x, 1); });
  check("tenon_normalize", [&] { return layer_norm(x, {200}); });
  check("tenon_normalize", [&] { return softmax(long_row); });
  check("tenon_few_rows", [&] { return linear(x.slice(0, 0, 2), by_rows); });
  const Tensor odd = draw({5, 131}, f32);
  check("tenon_reduce", [&] { return sum(odd, 1); });
  const QuantizedTensor blocks =
      quantize(draw({5, 256}, f32).to(Device()), QuantFormat::q6_k).to(strict.tested);
  const Tensor row = draw({256}, f32);
  check("tenon_few_rows", [&] { return linear(row, blocks); });
  check("tenon_few_rows", [&] { return matmul(x.slice(0, 0, 3), by_columns); });
  const Tensor cache = by_columns.slice(0, 0, 150);
  const Tensor queries = draw({3, 1, 8}, f32);
  check("tenon_attention",
        [&] { return scaled_dot_product_attention(queries, cache, cache, {.scale = 0.01}); });
  check("tenon_rope", [&] { return rope(x, arange(6, {}, strict.tested)); });
}

TEST_CASE("where the indices of index_copy repeat, the last slice stays") {
  const StrictLog strict;
  Random random(4);
  for (const std::int64_t count : {2, 16, 17, 5000}) {
    std::vector<std::int64_t> indices(count);
    std::vector<int> expected(std::size_t{2} * 50 * 4, -1);
    for (int i = 0; i < count; ++i) {
      indices[i] = random.between(0, std::min<std::int64_t>(count / 3, 49));
      for (int k = 0; k < 8; ++k) {
        expected[(k / 4 * 50 + indices[i]) * 4 + k % 4] = int(k / 4 * count + i) * 4 + k % 4;
      }
    }
    const Tensor table = full({2, 50, 4}, -1, i32, strict.tested);
    index_copy(table, 1, from_values(indices, {count}, strict.tested),
               arange(8 * count, i32).view({2, count, 4}).to(strict.tested));
    CHECK(table.to_vector<int>() == expected);
  }
}

TEST_CASE("specialised reductions match the cpu") {
  const auto columns = [](Inputs& make) {
    return mean(make({1024, 3, 24}, f16).slice(2, 8, 24), 0, {.out = make({3, 16}, f32)});
  };
  CHECK_THAT(compare_op(columns), contains("tenon_reduce") && contains("TEAM_VALUES=8"));

  // Many splits have the greatest value, and the odd end has the least.
  const auto long_row = [](Inputs& make) {
    const Tensor row = make({2, 70'004}, f32, 0, 9000).slice(1, 0, 70'003);
    fill(row.select(0, 1).select(0, 70'002), std::numeric_limits<float>::quiet_NaN());
    return argmax(row, 1);
  };
  CHECK_THAT(compare_op(long_row), contains("REDUCTION=5") && contains("LANES=4"));
}

TEST_CASE("specialised scans, norms and softmax match the cpu") {
  CHECK_THAT(compare_op([](Inputs& make) {
               return cumsum(make({2, 20'008}, f16), 1);
             }),
             contains("tenon_scan") && contains("LANES=8"));
  const auto norm = [](Inputs& make) {
    const Tensor weight = make({136}, f8_e4m3);
    const Tensor bias = make({136}, f32);
    return layer_norm(make({37, 136}, bf16), {136}, {.weight = weight, .bias = bias});
  };
  CHECK_THAT(compare_op(norm, 0x1p-7), contains("tenon_normalize") && contains("LANES=8"));
  // Longer than the registers hold.
  CHECK_THAT(compare_op(
                 [](Inputs& make) {
                   return softmax(make({2, 5004}, f32)) * 1000;
                 },
                 1e-5),
             contains("NORMALIZATION=0") && contains("LANES=4"));
  // Equal terms round the same way again and again.
  const auto longest = [](Inputs& make) {
    const Tensor row = full({1 << 20}, -0.1, f32, make.device);
    fill(row.slice(0, 0, 1), 0);
    return softmax(row).slice(0, 0, 8) * 1e8;
  };
  compare_op(longest, 1e-6);
}

TEST_CASE("odd sizes keep their packets, and match the cpu") {
  const auto shifted = contains("LANES=8 SHIFTED=1");
  CHECK_THAT(compare_op([](Inputs& make) {
               return sum(make({301, 67}, bf16), 0, {.out = make({67}, f32)});
             }),
             shifted);
  CHECK_THAT(compare_op([](Inputs& make) {
               return argmax(make({37, 203}, f16, -900, -1), 1);
             }),
             shifted);
  const auto norm = [](Inputs& make) {
    const Tensor weight = make({133}, f32);
    const Tensor bias = make({134}, f8_e4m3).slice(0, 1, 134);
    const Tensor input = make({27, 136}, bf16).slice(1, 3, 136);
    return layer_norm(input, {133}, {.weight = weight, .bias = bias});
  };
  CHECK_THAT(compare_op(norm, 0x1p-7), contains("LANES=8 PEELED=1 SHIFTED=1"));
  const auto scan = [](Inputs& make) {
    return cumsum(make({3, 20'010}, f16).slice(1, 1, 20'010), 1);
  };
  CHECK_THAT(compare_op(scan), contains("LANES=8 PEELED=1 SHIFTED=1"));
  const auto by_columns = [](Inputs& make) {
    const Tensor input = make({2, 101}, f32);
    return matmul(input, make({101, 45}, bf16));
  };
  CHECK_THAT(compare_op(by_columns), contains("LANES=8 RIGHT_SHIFTED=1"));
  // What follows a row is NaN, and must not reach the result.
  const auto by_rows = [](Inputs& make) {
    const auto rows = [&](std::int64_t count) {
      const Tensor padded = make({count, 203}, bf16, -1, 1);
      fill(padded.select(1, 202), std::numeric_limits<float>::quiet_NaN());
      return padded.slice(1, 0, 202);
    };
    const Tensor input = rows(2);
    return linear(input, rows(21));
  };
  CHECK_THAT(compare_op(by_rows), contains("RIGHT_SHIFTED=1 LEFT_LANES=8 LEFT_SHIFTED=1"));
}

TEST_CASE("a long row is split between groups") {
  const auto norm = [](Inputs& make) {
    return layer_norm(make({2, 20'003}, f32, 9000, 9100), {20'003});
  };
  CHECK_THAT(compare_op(norm, 1e-5), contains("IS_SPLIT=1"));
}

TEST_CASE("the mean of finite values is finite, however large or small they are") {
  const StrictLog strict;
  const auto mean_of = [&](std::int64_t count, double value, DType dtype) {
    return mean(full({count}, value, dtype).to(strict.tested)).to_vector<double>()[0];
  };
  CHECK(mean_of(2, 3e38, f32) == double{3e38F});
  CHECK(mean_of(2, -1.7e308, f64) == -1.7e308);
  CHECK(mean_of(1001, std::numeric_limits<float>::max(), f32) > 3.4e38);
  CHECK(std::isfinite(mean_of(1001, std::numeric_limits<float>::max(), f32)));
  CHECK(mean_of(2, std::numeric_limits<double>::infinity(), f32) > 1e308);
  // These are split between groups.
  for (const double value : {0x1p127, 0x1p-126}) CHECK(mean_of(1 << 17, value, f32) == value);
}

TEST_CASE("specialised top-k match the cpu") {
  const auto top = [](std::int64_t rows, std::int64_t length, std::int64_t k) {
    return [=](Inputs& make) {
      const TopK best = topk(make({rows, length}, f16, -900, 900), k, {.largest = rows == 2});
      return best.indices * 2048 + best.values.to(i64);
    };
  };
  CHECK_THAT(compare_op(top(2, 21'001, 50)), contains("tenon_filter") && contains("tenon_merge"));
  compare_op(top(9, 4100, 256));
  compare_op(top(1, 4100, 700));
}

TEST_CASE("specialised sequences and selections match the cpu") {
  const auto uniform = [](Inputs& make) {
    Generator generator(0xFEDC'BA98'7654'3210);
    generator.advance(0xFFFF'FF00);
    Tensor values = make({5003}, f16);
    fill_uniform(values, -0.3, 7.1, {.generator = &generator});
    return values;
  };
  CHECK_THAT(compare_op(uniform), contains("tenon_generate") && contains("LANES=4"));
  const auto rows = [](Inputs& make) {
    const Tensor table = make({50, 72}, bf16, -100, 100);
    return index_select(table, 0, make({400}, i32, 0, 49));
  };
  CHECK_THAT(compare_op(rows), contains("tenon_index, RANK=2 BITS=16 LANES=8"));
}

TEST_CASE("specialised products match the cpu") {
  const auto tiles = [](Inputs& make) {
    const Tensor left = make({101, 20}, f32);
    return matmul(left, make({4, 20, 236}, f16));
  };
  CHECK_THAT(compare_op(tiles), contains("tenon_tiles") && contains("RIGHT_LANES=4"));
  // Its depth is split.
  const auto deep = [](Inputs& make) {
    const Tensor input = make({9, 1100}, f32);
    const Tensor weight = make({13, 1100}, f8_e5m2fnuz);
    return linear(input, weight, make({13}, bf16));
  };
  CHECK_THAT(compare_op(deep), contains("tenon_tiles, TYPE=f32 QUADS=1"));

  // Every code but the NaN, so subnormals too.
  const auto by_rows = [](Inputs& make) {
    const Tensor weight = make({21, 264}, u8, 0, 0x7E).bitcast(f8_e4m3);
    const Tensor input = make({3, 264}, f32, 0, 2);
    return linear(input, weight, make({21}, f32));
  };
  CHECK_THAT(compare_op(by_rows, 1e-6), contains("tenon_few_rows") && contains("ROWS=4 LANES=8"));
  const auto by_columns = [](Inputs& make) {
    const Tensor input = make({3, 1, 1001}, f32);
    return matmul(input, make({3, 1001, 40}, bf16));
  };
  CHECK_THAT(compare_op(by_columns), contains("TEAM_VALUES=8 ROWS=1"));
}

namespace {

void check_specialised_decoding(QuantFormat format) {
  INFO(name_of(format));
  const auto weights = [=](Inputs& make) {
    Inputs on_cpu{Device()};
    return quantize(on_cpu({13, 512}, f32, -99, 99) / 8, format).to(make.device);
  };
  CHECK_THAT(compare_op([&](Inputs& make) { return weights(make).dequantize(); }),
             contains("tenon_dequantize, TYPE"));
  const auto product = [&](Inputs& make) {
    return linear(make({3, 512}, f32), weights(make), {}, {.exact = true});
  };
  CHECK_THAT(compare_op(product, 1e-3), contains("QUANTIZED=1 TEAM_VALUES"));
}

}  // namespace

// Between them: loads of each width, both kinds of high bits, signed bytes, and a table of levels.
TEST_CASE("specialised kernels for a sample of the quantised formats match the cpu") {
  using enum QuantFormat;
  for (const QuantFormat format : {q5_k, q5_1, q8_0, mxfp4}) check_specialised_decoding(format);
}

TEST_CASE("specialised kernels for every quantised format match the cpu too", "[.formats]") {
  for (int i = 0; i < quant_format_count; ++i) check_specialised_decoding(QuantFormat{i});
}

TEST_CASE("ops reach past 2^31 elements") {
  // A driver on the processor commits only the pages that are touched.
  constexpr std::int64_t step = (std::int64_t{1} << 29) + 1;
  const StrictLog strict;
  const Tensor huge = empty({4 * step + 1}, u8, strict.tested);
  const Tensor far = huge.slice(0, 0, huge.numel(), step);
  copy(from_values<std::uint8_t>({3, 1, 4, 9, 5}), far);
  add(far, 1, {.out = far});
  CHECK(sum(far).to_vector<int>() == std::vector{27});
  CHECK(argmax(far).to_vector<int>() == std::vector{3});
  const Tensor indices = from_values<std::int64_t>({4 * step, step}, {2}, strict.tested);
  CHECK(index_select(huge, 0, indices).to_vector<int>() == std::vector{6, 2});
}

}  // namespace tenon::test
