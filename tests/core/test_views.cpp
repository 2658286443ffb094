// Each view's values and errors. The conformance suite tries random chains of them.
#include "core/helpers.hpp"

namespace tenon::test {

TEST_CASE("slice follows Python", "[views]") {
  const Tensor row = counting({6});
  check_holds(row.slice(0, 1, 4), {3}, {1, 2, 3});
  check_holds(row.slice(-1, -4, -1, 2), {2}, {2, 4});
  check_holds(row.slice(0, -100, 100, 4), {2}, {0, 4});
  check_holds(row.slice(0, 4, 0, -3), {2}, {4, 1});
  check_holds(row.slice(0, int64_max, int64_min, -2), {3}, {5, 3, 1});
  check_holds(row.slice(0, 1, 6, int64_max), {1}, {1});
  check_holds(row.slice(0, 4, 0, int64_min), {1}, {4});
  check_holds(row.slice(0, 4, 2), {0}, {});
  check_holds(row.slice(0, 5, -1, -1), {0}, {});
  CHECK_REFUSED("step", row.slice(0, 0, 6, 0));
  CHECK_REFUSED("slice: axis -2 is out of range for i32[6]", row.slice(-2, 0, 1));
  CHECK_REFUSED("axis 0", full({}, 1).slice(0, 0, 1));
}

TEST_CASE("select drops an axis", "[views]") {
  const Tensor matrix = counting({2, 3});
  check_holds(matrix.select(0, 1), {3}, {3, 4, 5});
  check_holds(matrix.select(-1, -3), {2}, {0, 3});
  CHECK_REFUSED("index 3 is out of range for axis 1 of i32[2, 3]", matrix.select(1, 3));
  CHECK_REFUSED("index -3", matrix.select(0, -3));
  CHECK_REFUSED("axis 2", matrix.select(2, 0));
}

TEST_CASE("permute, transpose and flip reorder elements", "[views]") {
  const Tensor block = counting({1, 2, 3});
  check_holds(block.permute({2, 0, -2}), {3, 1, 2}, {0, 3, 1, 4, 2, 5});
  check_holds(block.transpose(), {1, 3, 2}, {0, 3, 1, 4, 2, 5});
  check_holds(block.transpose(0, 1), {2, 1, 3}, {0, 1, 2, 3, 4, 5});
  check_holds(block.flip({-1}), {1, 2, 3}, {2, 1, 0, 5, 4, 3});
  check_holds(block.flip({2, 1, 0}), {1, 2, 3}, {5, 4, 3, 2, 1, 0});
  check_holds(block.flip({}), {1, 2, 3}, {0, 1, 2, 3, 4, 5});
  CHECK(block.transpose(0, 1).is_contiguous());
  CHECK_FALSE(block.transpose().is_contiguous());
  CHECK_REFUSED("each axis", block.permute({1, 0}));
  CHECK_REFUSED("twice", block.permute({0, 2, -1}));
  CHECK_REFUSED("axis 3", block.permute({0, 1, 3}));
  CHECK_REFUSED("axis -2", counting({3}).transpose());
  CHECK_REFUSED("twice", block.flip({1, -2}));
}

TEST_CASE("view regroups in place, and reshape copies if it must", "[views]") {
  const Tensor matrix = counting({2, 6});
  CHECK(matrix.view({3, -1, 2}).shape() == Shape{3, 2, 2});
  CHECK(matrix.reshape({-1}).shares_storage_with(matrix));
  CHECK(matrix.slice(1, 0, 4).view({2, 2, 2}).strides() == Shape{6, 2, 1});
  check_holds(matrix.slice(1, 0, 6, 2).view({6}), {6}, {0, 2, 4, 6, 8, 10});
  CHECK(empty({0, 3}).view({-1, 5}).shape() == Shape{0, 5});

  const Tensor left = matrix.slice(1, 0, 2);
  CHECK_REFUSED("reshape copies", left.view({4}));
  check_holds(left.reshape({-1}), {4}, {0, 1, 6, 7});
  CHECK_REFUSED("12 elements of i32[2, 6] do not make the shape [5, -1]", matrix.view({5, -1}));
  CHECK_REFUSED("reshape", matrix.reshape({13}));
  CHECK_REFUSED("[-1, -1]", matrix.view({-1, -1}));
  CHECK_REFUSED("negative", matrix.view({-2, -6}));
  CHECK_REFUSED("[0, -1]", empty({0}).view({0, -1}));
  CHECK_OVERFLOWS("63 bits", matrix.view({4, (1LL << 62) + 3}));
}

TEST_CASE("squeeze and unsqueeze remove and add axes of extent 1", "[views]") {
  const Tensor column = counting({1, 3, 1});
  check_holds(column.squeeze(), {3}, {0, 1, 2});
  CHECK(column.squeeze(-1).shape() == Shape{1, 3});
  CHECK(column.unsqueeze(1).shape() == Shape{1, 1, 3, 1});
  CHECK(counting({3}).unsqueeze(-1).shape() == Shape{3, 1});
  CHECK(full({}, 1).unsqueeze(0).shape() == Shape{1});
  CHECK_REFUSED("axis 1 of i32[1, 3, 1]", column.squeeze(1));
  CHECK_REFUSED("axis 4", column.unsqueeze(4));
  CHECK_REFUSED("at most 64", tenon::empty(std::vector<std::int64_t>(64, 1)).unsqueeze(0));
}

TEST_CASE("broadcast_to repeats axes of extent 1, and adds leading ones", "[views]") {
  const Tensor column = counting({2, 1});
  check_holds(column.broadcast_to({2, 2, 2}), {2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1});
  check_holds(column.broadcast_to({2, 0}), {2, 0}, {});
  CHECK(column.broadcast_to({2, 1LL << 40}).strides() == Shape{1, 0});
  CHECK_REFUSED("axis 0 is 2 and 3", column.broadcast_to({3, 4}));
  CHECK_REFUSED("fewer axes", column.broadcast_to({2}));
  CHECK_REFUSED("negative", column.broadcast_to({2, -1}));
  CHECK_OVERFLOWS("63 bits", column.broadcast_to({2, 1LL << 61}));
}

TEST_CASE("split cuts an axis into views", "[views]") {
  const Tensor matrix = counting({2, 5});
  const std::vector<Tensor> pieces = matrix.split(2, -1);
  REQUIRE(pieces.size() == 3);
  check_holds(pieces[1], {2, 2}, {2, 3, 7, 8});
  check_holds(pieces[2], {2, 1}, {4, 9});
  CHECK(matrix.split(1).size() == 2);
  CHECK(matrix.split(int64_max).size() == 1);
  check_holds(matrix.split_with_sizes({4, 0, 1}, 1).at(2), {2, 1}, {4, 9});
  CHECK_REFUSED("positive", matrix.split(0));
  CHECK_REFUSED("do not add up", matrix.split_with_sizes({2, 2}, 1));
  CHECK_REFUSED("do not add up", matrix.split_with_sizes({6, -1}, 1));
  CHECK_REFUSED("do not add up", matrix.split_with_sizes({5, int64_max}, 1));
}

TEST_CASE("bitcast keeps the bits, and resizes the last axis", "[views]") {
  check_holds(full({}, 1.0F).bitcast(DType::i32), {}, {0x3F800000});
  const Tensor bytes = from_values<std::uint8_t>({1, 2, 3, 4, 5, 6, 7, 0x98}, {2, 4});
  check_holds(bytes.bitcast(DType::u16).flip({0}), {2, 2}, {0x0605, 0x9807, 0x0201, 0x0403});
  check_holds(bytes.slice(1, 2, 4).bitcast(DType::u16), {2, 1}, {0x0403, 0x9807});
  check_holds(bytes.slice(1, 3, 4).bitcast(DType::i4), {2, 2}, {4, 0, -8, -7});
  check_holds(bytes.slice(1, 0, 4, 3).bitcast(DType::i8), {2, 2}, {1, 4, 5, -104});
  check_holds(full({1}, std::complex<float>(1, 2)).bitcast(DType::f32), {2}, {1, 2});
  CHECK_REFUSED("no last axis", full({}, 1).bitcast(DType::u8));
  CHECK_REFUSED("not contiguous", bytes.transpose().bitcast(DType::u16));
  CHECK_REFUSED("evenly", bytes.slice(1, 0, 3).bitcast(DType::u16));
  CHECK_REFUSED("evenly", bytes.slice(1, 1, 3).bitcast(DType::u16));
  CHECK_REFUSED("evenly", empty({2, 3}, DType::u8).slice(1, 0, 2).bitcast(DType::u16));
  CHECK_REFUSED("not a dtype", bytes.bitcast(static_cast<DType>(-1)));
}

TEST_CASE("views share their elements, allocate none, and stay read-only", "[views]") {
  const FreshMemory fresh;
  const Tensor base = counting({2, 1, 3});
  const auto heap = std::make_shared<HeapResource>();
  Device().set_memory_resource(heap);
  for (const Tensor& from : {base, base.read_only()}) {
    for (const Tensor& view :
         {from.slice(2, 0, 3, 2), from.select(0, 1), from.permute({2, 1, 0}), from.transpose(),
          from.view({6}), from.squeeze(), from.unsqueeze(0), from.broadcast_to({2, 4, 3}),
          from.split(1).at(1), from.flip({2}), from.bitcast(DType::u8), from.reshape({3, 2})}) {
      CHECK(view.shares_storage_with(base));
      CHECK(view.is_read_only() == from.is_read_only());
    }
  }
  CHECK(heap->allocations == 0);
  CHECK((base.read_only().is_read_only() && !base.is_read_only()));
}

}  // namespace tenon::test
