// Tensors and sizes as text.
#include <complex>
#include <sstream>

#include "core/helpers.hpp"

namespace tenon::test {

TEST_CASE("a tensor prints its values, dtype, shape and device", "[print]") {
  CHECK(to_string(full({}, 7)) == "tensor(7, i32[], cpu:0)");
  CHECK(to_string(empty({2, 0})) == "tensor([], f32[2, 0], cpu:0)");
  CHECK(to_string(Tensor()) == "tensor(undefined)");
  CHECK((std::ostringstream() << counting({3}, opaque()).to(DType::u4).flip({0})).str() ==
        "tensor([2, 1, 0], u4[3], opaque:0)");
  CHECK(to_string(counting({2, 2, 3})) ==
        "tensor([[[ 0,  1,  2],\n"
        "         [ 3,  4,  5]],\n"
        "\n"
        "        [[ 6,  7,  8],\n"
        "         [ 9, 10, 11]]], i32[2, 2, 3], cpu:0)");
}

TEST_CASE("each kind of value prints in full", "[print]") {
  using Limit = std::numeric_limits<float>;
  const auto text = [](Scalar value) { return to_string(full({}, value, value.dtype())); };
  CHECK_THAT(text(true), contains("(true,"));
  CHECK_THAT(text(std::int8_t{-65}), contains("(-65,"));
  CHECK_THAT(text(unlimited), contains("(18446744073709551615,"));
  CHECK_THAT(text(0.1F), contains("(0.1,"));
  CHECK_THAT(text(1 + 0x1p-52), contains("(1.0000000000000002,"));
  CHECK_THAT(text(Float16(65504)), contains("(65504,"));
  CHECK_THAT(text(-Limit::quiet_NaN()), contains("(nan,"));
  CHECK_THAT(text(-Limit::infinity()), contains("(-inf,"));
  CHECK_THAT(text(std::complex<float>(1.5, -2)), contains("(1.5-2j,"));
  CHECK_THAT(text(std::complex<double>(0, 1)), contains("(0+1j,"));
}

TEST_CASE("above 1000 elements, each axis shows three at either end", "[print]") {
  CHECK(to_string(counting({1001})) ==
        "tensor([   0,    1,    2, ...,  998,  999, 1000], i32[1001], cpu:0)");
  CHECK(to_string(counting({501, 2}, opaque())) ==
        "tensor([[   0,    1],\n"
        "        [   2,    3],\n"
        "        [   4,    5],\n"
        "        ...,\n"
        "        [ 996,  997],\n"
        "        [ 998,  999],\n"
        "        [1000, 1001]], i32[501, 2], opaque:0)");
}

TEST_CASE("up to 1000 elements all print, in lines of 80 columns", "[print]") {
  std::istringstream lines(to_string(counting({1000})));
  std::ptrdiff_t commas = 0;
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, line.find(']'));
    CHECK(line.size() <= 80);
    commas += std::count(line.begin(), line.end(), ',');
  }
  CHECK(commas == 999);
}

TEST_CASE("a vast view prints little", "[print]") {
  const Tensor one = full({}, 1, DType::u8);
  CHECK(to_string(one.broadcast_to({1 << 30, 1 << 30})).size() < 400);
  CHECK(to_string(one.broadcast_to(std::vector<std::int64_t>(60, 2))).size() < 1'000'000);
}

TEST_CASE("a name cannot steer the terminal", "[print]") {
  const Tensor tensor = full({}, 1);
  tensor.set_name("a\x1b[2J\n\"");
  CHECK(to_string(tensor) == R"(tensor(1, i32[], cpu:0, "a\x1b[2J\n\""))");
}

TEST_CASE("quote keeps UTF-8, and escapes each byte that is not", "[print]") {
  CHECK(quote("") == R"("")");
  CHECK(quote("größe") == R"("größe")");
  CHECK(quote("\xBF|\xC0|\xFF") == R"("\xbf|\xc0|\xff")");
  CHECK(quote("\xC3\x1Bö\xE2\x80") == R"("\xc3\x1bö\xe2\x80")");
  CHECK(quote("\xC0\x9B\xED\xA0\x80") == R"("\xc0\x9b\xed\xa0\x80")");
}

TEST_CASE("sizes print in readable units", "[print]") {
  CHECK(format_bytes(0) == "0 B");
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1536) == "1.5 KiB");
  CHECK(format_bytes(mib - 1) == "1 MiB");
  CHECK(format_bytes(96 * mib) == "96 MiB");
  CHECK(format_bytes(unlimited) == "16 EiB");
}

}  // namespace tenon::test
