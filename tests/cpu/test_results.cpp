// What the cpu promises beyond the conformance suite.
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <limits>
#include <map>

#include "support/catch.hpp"
#include "support/folder.hpp"
#include "support/random.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

/// What this program prints of its results, when it takes the machine to have so many cores.
std::string digests_with_cores(int cores) {
  const Folder folder;
  const std::string command = "TENON_CPU_CORES=" + std::to_string(cores) + " /proc/" +
                              std::to_string(getpid()) + "/exe '[digests]' --rng-seed 1 > " +
                              folder.path("out");
  REQUIRE(std::system(command.c_str()) == 0);
  return folder.read("out");
}

}  // namespace

TEST_CASE("ops ignore the caller's rounding mode, and leave its flags alone") {
  for (const std::int64_t size : {3, 1 << 18}) {
    const Tensor one = ones({size});
    const Tensor tiny = full({size}, 0x1p-30, DType::f32);
    std::fesetround(FE_UPWARD);
    std::feclearexcept(FE_ALL_EXCEPT);
    const Tensor sums = one + tiny;
    const int flags = std::fetestexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_TONEAREST);
    CHECK(flags == 0);
    CHECK(max(sums).item<double>() == 1);
  }
}

TEST_CASE("the mean of finite values is finite, though their sum is not") {
  for (const auto& [dtype, huge, tiny] : {std::tuple{DType::f32, 0x1.8p127, 0x1.000002p-126},
                                          {DType::bf16, 0x1.8p127, 0x1p-126},
                                          {DType::f64, 0x1.8p1023, 0x1.0000000000001p-1022}}) {
    for (const std::int64_t length : {2, 1 << 16}) {
      CAPTURE(dtype, length);
      const double inf = std::numeric_limits<double>::infinity();
      const Tensor rows =
          from_values<double>({huge, huge, -huge, -huge, huge, -huge, tiny, -0.0, inf, 1},
                              {5, 2, 1})
              .to(dtype)
              .broadcast_to({5, 2, length / 2})
              .contiguous()
              .view({5, length});
      for (const Tensor& means : {mean(rows, 1), mean(rows.transpose().contiguous(), 0)}) {
        const std::vector<double> values = means.to_vector<double>();
        CHECK(values[0] == huge);
        CHECK(values[1] == -huge);
        CHECK(values[2] == 0);
        CHECK(std::fabs(2 * values[3] / tiny - 1) < 1e-5);
        CHECK(values[4] == inf);
      }
    }
  }
}

TEST_CASE("a row of subnormals is normalised") {
  for (const auto& [dtype, tiny] : {std::pair{DType::f32, 0x1p-149}, {DType::f64, 0x1p-1074}}) {
    const Tensor offset = from_values<double>({5 * tiny, 7 * tiny}).to(dtype);
    CHECK(layer_norm(offset, {2}, {.eps = 0}).to_vector<double>() == std::vector{-1.0, 1.0});
    const Tensor centred = from_values<double>({tiny, -tiny}).to(dtype);
    CHECK(rms_norm(centred, {2}, {.eps = 0}).to_vector<double>() == std::vector{1.0, -1.0});
  }
}

TEST_CASE("long sums do not drift") {
  // Added one by one in f32, a million of these are off by a hundredth.
  constexpr std::int64_t length = 1'000'000;
  const auto last_is_near = [](const Tensor& result, double expected, double tolerance) {
    return std::fabs(result.to_vector<double>().back() / expected - 1) < tolerance;
  };
  const Tensor tenths = full({length}, 0.1, DType::f32);
  const double total = length * double{0.1F};
  CHECK(last_is_near(sum(tenths), total, 1e-5));
  CHECK(last_is_near(cumsum(tenths, 0), total, 1e-5));
  CHECK(last_is_near(cumsum(full({length}, 1, DType::bf16), 0), length, 0x1p-8));
  const Tensor ones = full({1}, 1, DType::f32).broadcast_to({1 << 25});
  CHECK(sum(ones).item<float>() == 1 << 25);
  CHECK(cumsum(ones, 0).at<float>({(1 << 25) - 1}) == 1 << 25);
  CHECK(last_is_near(softmax(tenths), 1.0 / length, 1e-6));
  CHECK(last_is_near(rms_norm(full({length}, 0.1, DType::f64), {length}, {.eps = 0}), 1, 7e-15));
  for (const std::int64_t rows : {1, 13}) {
    const Tensor left = tenths.broadcast_to({rows, length});
    CHECK(last_is_near(matmul(left, full({length, 2}, 1, DType::f32)), total, 1e-4));
    CHECK(last_is_near(linear(left, full({2, length}, 1, DType::f32)), total, 1e-4));
  }
}

TEST_CASE("where the indices of index_copy repeat, the last slice wins") {
  for (const std::int64_t width : {1, 8, 100, 1000}) {
    const Tensor source =
        arange(0, 3000).to(DType::f32).view({3000, 1}).broadcast_to({3000, width});
    const Tensor destination = empty({3, width});
    index_copy(destination, 0, arange(0, 3000) % 3, source.contiguous());
    CHECK(min(destination, 1).to_vector<int>() == std::vector{2997, 2998, 2999});
  }
}

TEST_CASE("the last slice wins among indices that are far apart, too") {
  const Tensor source = arange(0, 600).to(DType::f32).view({600, 1}).broadcast_to({600, 40});
  const Tensor destination = zeros({60'000, 40});
  index_copy(destination, 0, arange(0, 600) % 300 * 200, source.contiguous());
  CHECK(min(destination.slice(0, 0, 60'000, 200), 1).to_vector<int>() ==
        arange(300, 600).to_vector<int>());
}

TEST_CASE("a job gives the same bits on any number of threads") {
  const std::string alone = digests_with_cores(1);
  REQUIRE_THAT(alone, contains("softmax: "));
  for (const int cores : {2, 7, 128}) CHECK(digests_with_cores(cores) == alone);
}

TEST_CASE("a digest of each job's result, for the case above", "[.][digests]") {
  Random random(72);
  Generator generator(72);
  const Tensor values = randn({600, 1100}, DType::f32, {}, {.generator = &generator});
  std::vector<std::int64_t> repeating(600);
  for (std::int64_t& index : repeating) index = random.between(0, 99);
  const auto scattered = [&](const Tensor& source) {
    Tensor destination = zeros(source.shape(), DType::f32);
    index_copy(destination, 0, from_values(repeating), source);
    return destination;
  };
  const auto quantised = [](const Tensor& x, std::int64_t rows, QuantFormat format) {
    const Tensor cut = x.slice(1, 0, 1024);
    return linear(cut.slice(0, 0, rows), quantize(cut, format), x.select(0, 0).slice(0, 0, 600));
  };
  const auto attend = [](const Tensor& x, std::int64_t queries, std::int64_t keys) {
    const Tensor cache = x.view({3, -1, 55}).slice(1, 0, keys);
    return scaled_dot_product_attention(x.view({6, -1, 55}).slice(1, 0, queries), cache, cache,
                                        {.is_causal = true, .past = keys - queries, .scale = 0.02});
  };
  const std::map<std::string, std::function<Tensor(const Tensor&)>> jobs{
      {"sum", [](const Tensor& x) { return sum(x); }},
      {"sum of columns", [](const Tensor& x) { return sum(x, 0); }},
      {"mean of rows", [](const Tensor& x) { return mean(x, 1); }},
      {"cumsum", [](const Tensor& x) { return cumsum(x, 1); }},
      {"softmax", [](const Tensor& x) { return softmax(x); }},
      {"layer_norm", [](const Tensor& x) { return layer_norm(x, {1100}); }},
      {"gelu", [](const Tensor& x) { return gelu(x.transpose()); }},
      {"matmul of a row",
       [](const Tensor& x) { return matmul(x.slice(0, 0, 1).slice(1, 0, 600), x); }},
      {"linear of 3 rows", [](const Tensor& x) { return linear(x.slice(0, 0, 3), x); }},
      {"linear of 70 rows", [](const Tensor& x) { return linear(x.slice(0, 0, 70), x); }},
      {"q4_0 by a row", [&](const Tensor& x) { return quantised(x, 1, QuantFormat::q4_0); }},
      {"q6_k by 3 rows", [&](const Tensor& x) { return quantised(x, 3, QuantFormat::q6_k); }},
      {"q4_k by 149 rows", [&](const Tensor& x) { return quantised(x, 149, QuantFormat::q4_k); }},
      {"attention of a prompt", [&](const Tensor& x) { return attend(x, 100, 100); }},
      {"attention over a cache", [&](const Tensor& x) { return attend(x, 1, 4000); }},
      {"index_copy of long rows", scattered},
      {"index_copy of short rows", [&](const Tensor& x) { return scattered(x.slice(1, 0, 100)); }},
      {"index_copy of elements",
       [&](const Tensor& x) { return scattered(x.slice(1, 0, 1100, 2)); }}};
  for (const auto& [name, job] : jobs) {
    const std::vector<float> result = job(values).to_vector<float>();
    const std::string_view bytes(reinterpret_cast<const char*>(result.data()), 4 * result.size());
    std::cout << name << ": " << std::hash<std::string_view>()(bytes) << '\n';
  }
}

}  // namespace tenon::test
