#include <complex>

#include "core/helpers.hpp"

namespace tenon::test {

TEST_CASE("item converts the only element", "[host_access]") {
  CHECK(counting({2, 3}).slice(0, 1, 2).slice(1, 2, 3).item<double>() == 5);
  CHECK(full({}, 2.5, DType::bf16).item().dtype() == DType::bf16);
  CHECK(full({1}, std::complex<float>(1, -2)).item<std::complex<double>>() ==
        std::complex<double>(1, -2));
  const Tensor nibbles = from_values({-3, 4, -5, 6}).to(DType::i4);
  CHECK(nibbles.select(0, 1).item<int>() == 4);
  CHECK(nibbles.select(0, 2).item<int>() == -5);
  CHECK_REFUSED("4 elements", nibbles.item());
  CHECK_REFUSED("0 elements", empty({0}).item());
}

TEST_CASE("at follows strides and offsets, and checks its index", "[host_access]") {
  const Tensor base = counting({3, 4});
  const Tensor view = base.slice(0, 1, 3).flip({1});
  CHECK(view.at<int>({0, 0}) == 7);
  CHECK(view.at<const int>({-1, -1}) == 8);
  CHECK(view.data<int>() == base.data<int>() + 7);
  view.at<int>({1, 1}) = -1;
  CHECK(base.at<int>({2, 2}) == -1);
  CHECK(full({}, 3).at<int>({}) == 3);
  CHECK_REFUSED("index 2 is out of range for axis 0", view.at<int>({2, 0}));
  CHECK_REFUSED("index -5", view.at<int>({0, -5}));
  CHECK_REFUSED("rank", view.at<int>({0}));
  CHECK_REFUSED("out of range", empty({0}).at<float>({0}));
}

TEST_CASE("typed access needs the tensor's own type", "[host_access]") {
  const Tensor tensor = counting({2});
  CHECK_REFUSED("i32[2] as f32", tensor.at<float>({0}));
  CHECK_REFUSED("as u32", tensor.span<unsigned>());
  CHECK_REFUSED("as i64", HostTensor<std::int64_t>(tensor));
  CHECK_REFUSED("i4[2] as i8", tensor.to(DType::i4).data<std::int8_t>());
  CHECK(tensor.to(DType::f16).at<Float16>({1}).bits() == 0x3C00);
}

TEST_CASE("span and bytes need one run of memory", "[host_access]") {
  const Tensor matrix = counting({2, 3});
  const std::span<int> row = matrix.select(0, 1).span<int>();
  CHECK(Ints(row.begin(), row.end()) == Ints{3, 4, 5});
  matrix.select(0, 1).mutable_bytes()[1] = std::byte{1};
  CHECK(row[0] == 259);
  CHECK(matrix.bytes().size() == 24);
  CHECK_REFUSED("contiguous", matrix.transpose().span<int>());
  CHECK_REFUSED("contiguous", matrix.flip({1}).bytes());

  const Tensor nibbles = counting({6}).to(DType::u4);
  CHECK(std::to_integer<int>(nibbles.slice(0, 2, 4).bytes()[0]) == 0x32);
  CHECK_REFUSED("middle of a byte", nibbles.slice(0, 1, 3).bytes());
}

TEST_CASE("misaligned elements can be copied, but not referred to", "[host_access]") {
  alignas(4) std::uint8_t bytes[5] = {0, 7, 1, 0, 0};
  const Tensor odd = wrap(bytes + 1, {1}, DType::i32);
  CHECK(odd.item<int>() == 263);
  CHECK(odd.clone().at<int>({0}) == 263);
  CHECK_REFUSED("not aligned", odd.at<int>({0}));
}

TEST_CASE("any byte but zero reads as true", "[host_access]") {
  const Tensor flags = from_values<std::uint8_t>({0, 2}).bitcast(DType::boolean);
  CHECK(flags.to_vector<bool>() == std::vector<bool>{false, true});
  CHECK(flags.select(0, 1).item<bool>());
}

TEST_CASE("HostTensor indexes a view, and keeps it alive", "[host_access]") {
  const HostTensor<int> turned(counting({2, 3}).transpose().flip({0}));
  const Tensor other = full({2, 3}, -1);  // Would take the memory, had it been freed.
  CHECK(turned.shape() == Shape{3, 2});
  for (std::size_t row = 0; row < 3; ++row) turned(row, 1) += 10 * turned(row, 0);
  CHECK(ints(turned.tensor()) == Ints{2, 25, 1, 14, 0, 3});
  CHECK(turned(-1, -1) == 3);
  CHECK(HostTensor<const int>(full({}, 4).read_only())() == 4);
  CHECK_REFUSED("index 2 is out of range for axis 1", turned(0, 2));
  CHECK_REFUSED("rank", turned(0));
  CHECK_REFUSED("rank", turned(0, 0, 0));
}

TEST_CASE("memory that the host cannot read is refused, with the way out", "[host_access]") {
  const Tensor remote = full({1}, 7, DType::i32, opaque());
  const char* const reason = "opaque:0, which the host cannot read; use to_vector";
  CHECK_REFUSED(reason, remote.at<int>({0}));
  CHECK_REFUSED(reason, remote.span<const int>());
  CHECK_REFUSED(reason, remote.data<int>());
  CHECK_REFUSED(reason, remote.bytes());
  CHECK_REFUSED(reason, remote.mutable_bytes());
  CHECK_REFUSED(reason, HostTensor<const int>(remote));
  CHECK(remote.to_vector<double>() == std::vector<double>{7});
  CHECK(remote.item<int>() == 7);
  CHECK(from_values({1, -2, 3}).to(opaque(), DType::i4).select(0, 1).item<int>() == -2);
}

}  // namespace tenon::test
