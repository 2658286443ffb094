// What copies check, and when they are made. The conformance suite checks their values.
#include <complex>

#include "core/helpers.hpp"

namespace tenon::test {
namespace {

class Blob final : public ITensorBlob {
 public:
  /// The elements start at an odd address.
  Blob(DType dtype, Shape shape, std::vector<std::uint8_t> bytes)
      : dtype_(dtype), shape_(std::move(shape)), bytes_(std::move(bytes)) {
    bytes_.insert(bytes_.begin(), 0);
  }

  DType dtype() const override { return dtype_; }
  Shape shape() const override { return shape_; }
  std::span<const std::byte> bytes() const override {
    return std::as_bytes(std::span(bytes_)).subspan(1);
  }

 private:
  DType dtype_;
  Shape shape_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace

TEST_CASE("a refused copy or fill writes nothing", "[copy]") {
  const Tensor target = counting({2, 2});
  const Tensor repeated = target.select(0, 0).broadcast_to({2, 2});
  CHECK_REFUSED("cannot copy f32[4] to i32[2, 2]", copy(zeros({4}), target));
  CHECK_REFUSED("broadcast_to", copy(zeros({1, 2}), target));
  CHECK_REFUSED("imaginary", copy(zeros({2, 2}, DType::c64), target));
  CHECK_REFUSED("imaginary", fill(target, std::complex<float>(1, 0)));
  CHECK_REFUSED("overlaps itself", copy(zeros({2, 2}), repeated));
  CHECK_REFUSED("overlaps itself", fill(repeated, 0));
  CHECK(ints(target) == Ints{0, 1, 2, 3});
}

TEST_CASE("interleaved strides are refused only if elements coincide", "[copy]") {
  Ints memory(9, -1);
  const auto with_strides = [&](const Shape& strides) {
    return wrap(memory.data(), {2, 3}, DType::i32, {.strides = strides});
  };
  CHECK_REFUSED("overlaps itself", copy(counting({2, 3}), with_strides({4, 2})));
  CHECK_REFUSED("overlaps itself", copy(counting({2, 3}), with_strides({2, 1})));
  CHECK_REFUSED("overlaps itself", copy(counting({2, 3}), with_strides({1, 1})));
  copy(counting({2, 3}), with_strides({3, 2}));
  CHECK(memory == Ints{0, -1, 1, 3, 2, 4, -1, 5, -1});
}

TEST_CASE("overlap is found between separate wraps of one array", "[copy]") {
  const Tensor memory = counting({1000});
  copy(wrap(memory.data<int>(), {500}, DType::i32),
       wrap(memory.data<int>() + 1, {500}, DType::i32, {.strides = Shape{2}}));
  CHECK(ints(memory.slice(0, 1, 1000, 2)) == ints(counting({500})));
}

TEST_CASE("to and contiguous copy only if they must, and clone always", "[copy]") {
  const Tensor matrix = counting({2, 3});
  CHECK(matrix.to(DType::i32).id() == matrix.id());
  CHECK(matrix.to(Device()).id() == matrix.id());
  CHECK(matrix.contiguous().id() == matrix.id());
  const Tensor turned = matrix.transpose();
  for (const Tensor& result : {turned.contiguous(), turned.clone(), turned.to(DType::f16),
                               turned.to(opaque()), turned.to(opaque(), DType::u4)}) {
    CHECK((result.is_contiguous() && !result.shares_storage_with(matrix)));
    check_holds(result, {3, 2}, {0, 3, 1, 4, 2, 5});
  }
  const Tensor infinite = full({1}, std::numeric_limits<float>::infinity(), DType::f16);
  CHECK(infinite.to(DType::f16, {.clamp = true}).item<int>() == 65504);
  copy(infinite, infinite, {.clamp = true});
  CHECK(infinite.item<int>() == 65504);
}

TEST_CASE("values pass between two devices that have only byte copies", "[copy]") {
  const Tensor first = counting({2, 3}, opaque(0));
  const Tensor second = full({3, 4}, -1, DType::i4, opaque(1));
  copy(first.transpose(), second.slice(1, 1, 3));
  CHECK(ints(second) == Ints{-1, 0, 3, -1, -1, 1, 4, -1, -1, 2, 5, -1});
  CHECK(first.to(opaque(1)).device() == opaque(1));
  CHECK(ints(first.to(opaque(1)).to(Device())) == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("a backend's failure is an exception, and the device goes on", "[copy]") {
  const Tensor small = counting({2}, opaque());
  TensorDescription description;
  small.as_interface().describe(&description);
  const Tensor too_long =
      wrap(description.elements.memory, {1000}, DType::i32, {.device = opaque()});
  CHECK_REFUSED("download from opaque:0: the bytes are not within the block", ints(too_long));
  CHECK_REFUSED("upload to opaque:0", fill(too_long, 1));
  CHECK(ints(small) == Ints{0, 1});
}

TEST_CASE("cat joins views along any axis", "[copy]") {
  for (const Device device : {Device(), opaque()}) {
    const Tensor square = counting({2, 2}, device);
    const Tensor column = square.slice(1, 1, 2).flip({0});
    check_holds(cat({square, square.transpose()}), {4, 2}, {0, 1, 2, 3, 0, 2, 1, 3});
    check_holds(cat({column, square.slice(1, 0, 0), square}, -1), {2, 3}, {3, 0, 1, 1, 2, 3});
    const Tensor nibbles = counting({3}, device).to(DType::u4);
    check_holds(cat({nibbles, nibbles, nibbles}), {9}, {0, 1, 2, 0, 1, 2, 0, 1, 2});
    CHECK(cat({square}).device() == device);
    CHECK_FALSE(cat({square}).shares_storage_with(square));
  }
}

TEST_CASE("cat refuses pieces that do not fit", "[copy]") {
  const Tensor square = counting({2, 2});
  CHECK_REFUSED("no tensors", cat({}));
  CHECK_REFUSED("axis 2", cat({square}, 2));
  CHECK_REFUSED("i32[2, 3]", cat({square, counting({2, 3})}));
  CHECK_REFUSED("i32[2]", cat({square, counting({2})}, 1));
  CHECK_REFUSED("f32[2, 2]", cat({square, zeros({2, 2})}));
  CHECK_REFUSED("opaque:0", cat({square, square.to(opaque())}));
  const Tensor vast = zeros({1}, DType::u8).broadcast_to({int64_max});
  CHECK_OVERFLOWS("cat", cat({vast, vast}));
}

TEST_CASE("a blob converts as any copy does, once its length is checked", "[copy]") {
  const Blob blob(DType::i16, {2}, {0x2C, 0x01, 0xFF, 0xFF});
  for (const Device device : {Device(), opaque()}) {
    const Tensor bytes = empty({2}, DType::u8, device);
    copy_from_blob(blob, bytes.flip({0}));
    CHECK(ints(bytes) == Ints{255, 44});
    copy_from_blob(blob, bytes, {.clamp = true});
    CHECK(ints(bytes) == Ints{255, 0});
  }
  const Tensor three = zeros({3});
  copy_from_blob(Blob(DType::u4, {3}, {0x21, 0xF3}), three);
  copy_from_blob(Blob(DType::f32, {0}, {}), empty({0}));
  CHECK_REFUSED("u8[3] needs 3 bytes, and the blob has 2",
                copy_from_blob(Blob(DType::u8, {3}, {7, 7}), three));
  CHECK_REFUSED("the blob has 4", copy_from_blob(Blob(DType::u8, {3}, {7, 7, 7, 7}), three));
  CHECK_REFUSED("shapes must be equal", copy_from_blob(blob, three));
  CHECK_OVERFLOWS("63 bits", copy_from_blob(Blob(DType::f32, {1LL << 62}, {}), three));
  CHECK(ints(three) == Ints{1, 2, 3});
}

}  // namespace tenon::test
