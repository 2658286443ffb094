// A sample of the specialised kernels, against the cpu. tenon-conformance covers the generic ones.
// CTest sets TENON_SPECIALISE_AFTER below these sizes.
#include <algorithm>
#include <cmath>
#include <functional>
#include <tenon/tenon.hpp>

#include "gpu/tested_backend.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

using enum DType;
using View = std::function<Tensor(const Tensor&)>;

constexpr std::int64_t room = 1 << 16;

/// Runs of ordinary values, which take a kernel's shortcut, between zeros, subnormals and
/// overflows.
Tensor samples(DType dtype) {
  Random random(1);
  const Tensor values = empty({2 * room}, f64);
  for (double& value : values.span<double>()) {
    const auto scale = random.one_in(16) ? random.between(-160, 130) : random.between(-13, -7);
    value = std::ldexp(static_cast<double>(random.between(-4096, 4096)), static_cast<int>(scale));
  }
  return is_complex(dtype) ? values.bitcast(c128).to(dtype) : values.slice(0, 0, room).to(dtype);
}

View matrix(std::int64_t rows, std::int64_t columns, std::int64_t offset = 0) {
  return [=](const Tensor& all) {
    return all.slice(0, offset, offset + rows * columns).view({rows, columns});
  };
}

View turned(std::int64_t rows, std::int64_t columns, std::int64_t offset = 0) {
  return [=](const Tensor& all) { return matrix(columns, rows, offset)(all).transpose(); };
}

/// Has `write` change a tensor on each device, and compares all their bytes.
void compare(const std::string& kernel, DType dtype,
             const std::function<void(const Tensor&)>& write) {
  INFO(kernel);
  const Device tested = device(tested_backend);
  const Tensor expected = samples(dtype).flip({0}).contiguous();
  const Tensor actual = expected.to(tested);
  write(expected);

  std::string log;
  set_log_handler([&](LogLevel, std::string_view line) { log.append(line) += '\n'; });
  set_log_level(LogLevel::debug);
  tested.set_strict(true);
  CHECK_NOTHROW(write(actual));
  tested.set_strict(false);
  set_log_level(LogLevel::warn);
  set_log_handler({});

  CHECK_THAT(log, contains(kernel));
  const Tensor result = actual.to(Device());
  const auto wrong = std::ranges::mismatch(result.bytes(), expected.bytes()).in1;
  CHECK(wrong - result.bytes().begin() == std::ssize(result.bytes()));
}

void compare_copy(const std::string& kernel, DType from, const View& read, DType to,
                  const View& write, CopyOptions options = {}) {
  compare(kernel, to, [&](const Tensor& all) {
    copy(read(samples(from).to(all.device())), write(all), options);
  });
}

}  // namespace

TEST_CASE("specialised copies match the cpu") {
  compare_copy("tenon_copy, FROM=f32 TO=f16 CLAMP=0 READ_LANES=8 LANES=8", f32, matrix(1, 60001, 3),
               f16, matrix(1, 60001, 11));
  compare_copy("tenon_copy, FROM=bf16 TO=f4_e2m1 CLAMP=1 READ_LANES=1 LANES=16", bf16,
               matrix(1, 50002, 1), f4_e2m1, matrix(1, 50002, 2), {.clamp = true});
  compare_copy("tenon_copy, FROM=i4 TO=f8_e5m2fnuz CLAMP=0 READ_LANES=32 LANES=32", i4,
               matrix(1, 6400), f8_e5m2fnuz, matrix(1, 6400));
  compare_copy("tenon_copy, FROM=c128 TO=c64 CLAMP=0 READ_LANES=1 LANES=2", c128, turned(4, 5000),
               c64, matrix(4, 5000));
  compare_copy("tenon_copy, FROM=f32 TO=u8 CLAMP=0 READ_LANES=1 LANES=8 RANK=2 SPANS_ROWS=1", f32,
               turned(5003, 3, 1), u8, matrix(5003, 3, 8));
  const Shape six_axes{3, 5, 2, 7, 9, 4};
  compare_copy(
      "tenon_copy, FROM=f64 TO=i16 CLAMP=0 READ_LANES=4 LANES=4", f64,
      [&](const Tensor& all) {
        return matrix(1, 7560)(all).view(six_axes).flip({0, 2, 4});
      },
      i16, [&](const Tensor& all) { return matrix(1, 7560)(all).view(six_axes); });
}

TEST_CASE("tiled transpositions match the cpu") {
  compare_copy("tenon_transpose, FROM=f32 TO=bf16 CLAMP=0 READ_LANES=4 LANES=8", f32,
               turned(132, 200, 4), bf16, matrix(132, 200, 8));
  compare_copy("tenon_transpose, FROM=u4 TO=u4 CLAMP=0 READ_LANES=1 LANES=2", u4,
               turned(67, 130, 1), u4, matrix(67, 130, 2));
  compare_copy(
      "tenon_transpose, FROM=c128 TO=c128 CLAMP=0 READ_LANES=1 LANES=1", c128,
      [](const Tensor& all) {
        return matrix(1, 33 * 3 * 65)(all).view({33, 3, 65}).permute({2, 1, 0}).flip({0});
      },
      c128,
      [](const Tensor& all) {
        return matrix(1, 33 * 3 * 65)(all).view({65, 3, 33});
      });
}

TEST_CASE("odd transpositions move packets, and short axes share a tile") {
  compare_copy("SHIFTED=1 PEELED=1", bf16, turned(67, 131, room - 67 * 131 - 1), bf16,
               matrix(67, 131, 3));
  const Shape shape{12, 5, 3, 7, 20};
  compare_copy(
      "COLUMN_RANK=2 ROW_RANK=3", f32,
      [&](const Tensor& all) {
        return matrix(1, 25'200)(all).view(shape).permute({4, 3, 2, 1, 0});
      },
      i8,
      [](const Tensor& all) {
        return matrix(1, 25'200)(all).view({20, 7, 3, 5, 12});
      });
}

TEST_CASE("a specialised fill matches the cpu") {
  compare("tenon_fill, FROM=u16 TO=u16 CLAMP=0 READ_LANES=8 LANES=8", f16,
          [](const Tensor& all) { fill(matrix(50, 400)(all).slice(1, 3, 390), 3.14F); });
}

TEST_CASE("kernels reach past 2^32 elements") {
  // A driver on the processor commits only the pages that are touched.
  constexpr std::int64_t step = (std::int64_t{1} << 30) + 2;
  const Tensor huge = empty({4 * step + 2}, u4, device(tested_backend));
  const Tensor bytes = huge.bitcast(u8).slice(0, 0, huge.numel(), step / 2);
  copy(from_values<std::uint8_t>({0x21, 0x43, 0x65, 0x87, 0xA9}), bytes);
  CHECK(huge.slice(0, 1, huge.numel(), step).to(u8).to_vector<int>() ==
        std::vector<int>{2, 4, 6, 8, 10});
  CHECK(huge.slice(0, 4 * step, huge.numel()).to_vector<int>() == std::vector<int>{9, 10});
}

}  // namespace tenon::test
