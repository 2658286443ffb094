// Tensors over memory that is not Tenon's.
#include "core/helpers.hpp"

namespace tenon::test {
namespace {

struct ColumnMajorMatrix final : ITensor {
  void describe(TensorDescription* description) const noexcept override {
    description->rank = rank;
    description->shape = shape;
    description->elements = {DType::i32, values, 1, has_strides ? strides : nullptr};
    description->read_only = read_only;
  }

  mutable int values[7] = {-1, 1, 4, 2, 5, 3, 6};
  std::int32_t rank = 2;
  std::int64_t shape[2] = {2, 3};
  std::int64_t strides[2] = {1, 2};
  bool has_strides = true;
  bool read_only = false;
};

}  // namespace

TEST_CASE("wrap uses memory in place, with any strides", "[wrap]") {
  int values[6] = {0, 1, 2, 3, 4, 5};
  const auto view = [&](const Shape& strides, std::int64_t offset) {
    return wrap(values, {2, 2}, DType::i32, {.strides = strides, .offset = offset});
  };
  check_holds(wrap(values, {2, 3}, DType::i32), {2, 3}, {0, 1, 2, 3, 4, 5});
  check_holds(view({1, 3}, 1), {2, 2}, {1, 4, 2, 5});
  check_holds(view({-3, -1}, 5), {2, 2}, {5, 4, 2, 1});
  check_holds(view({0, 2}, 0), {2, 2}, {0, 2, 0, 2});
  check_holds(wrap(values + 5, {3}, DType::i32, {.strides = Shape{-2}}), {3}, {5, 3, 1});
  fill(view({3, 2}, 0), 9);
  CHECK(Ints(values, values + 6) == Ints{9, 1, 9, 9, 4, 9});
  check_holds(wrap(static_cast<void*>(nullptr), {0}, DType::i32), {0}, {});
}

TEST_CASE("four-bit elements may lie before the wrapped address", "[wrap]") {
  std::uint8_t bytes[4] = {0x10, 0x32, 0x54, 0x76};
  const Tensor backwards = wrap(bytes + 3, {6}, DType::u4, {.strides = Shape{-1}});
  check_holds(backwards, {6}, {6, 5, 4, 3, 2, 1});
  CHECK(backwards.select(0, -1).item<int>() == 1);
  copy(counting({6}), backwards);
  CHECK(Ints(bytes, bytes + 4) == Ints{0x50, 0x34, 0x12, 0x70});
}

TEST_CASE("the deleter runs once, after the last view", "[wrap]") {
  int values[4] = {0, 1, 2, 3};
  std::vector<void*> deleted;
  const Deleter deleter = [&](void* data) { deleted.push_back(data); };
  Tensor view = wrap(values, {3}, DType::i32, {.offset = 1, .deleter = deleter}).flip({0});
  const Tensor copied = view.clone();
  CHECK(deleted.empty());
  view = {};
  CHECK(deleted == std::vector<void*>{values});
  static_cast<void>(wrap(values, {0}, DType::i32, {.deleter = deleter}));
  CHECK(deleted.size() == 2);
}

TEST_CASE("a refused wrap leaves the memory with the caller", "[wrap]") {
  int value = 0;
  int deletions = 0;
  const auto attempt = [&](void* data, const Shape& shape, WrapOptions options) {
    options.deleter = [&](void* /*data*/) { ++deletions; };
    static_cast<void>(wrap(data, shape, DType::i32, std::move(options)));
  };
  CHECK_REFUSED("null", attempt(nullptr, {1}, {}));
  CHECK_REFUSED("negative", attempt(&value, {-1}, {}));
  CHECK_REFUSED("rank", attempt(&value, {1, 1}, {.strides = Shape{1}}));
  CHECK_OVERFLOWS("strides", attempt(&value, {3}, {.strides = Shape{int64_max}}));
  CHECK_OVERFLOWS("strides", attempt(&value, {2}, {.strides = Shape{int64_min}}));
  CHECK_OVERFLOWS("offset", attempt(&value, {1}, {.offset = int64_max}));
  CHECK_REFUSED("before the start", attempt(&value, {1}, {.offset = -1, .device = opaque()}));
  CHECK(deletions == 0);
}

TEST_CASE("read-only memory is never written", "[wrap]") {
  int values[2] = {1, 2};
  for (const Tensor& tensor : {wrap(static_cast<const int*>(values), {2}, DType::i32),
                               wrap(values, {2}, DType::i32, {.read_only = true})}) {
    CHECK(tensor.at<const int>({1}) == 2);
    CHECK_REFUSED("read-only", fill(tensor.flip({0}), 0));
    CHECK_REFUSED("read-only", copy(counting({2}), tensor));
    CHECK_REFUSED("read-only", tensor.at<int>({0}));
    CHECK_REFUSED("read-only", tensor.span<int>());
    CHECK_REFUSED("read-only", tensor.mutable_bytes());
    CHECK_REFUSED("read-only", HostTensor<int>(tensor));
    CHECK_FALSE(tensor.clone().is_read_only());
  }
  CHECK(Ints(values, values + 2) == Ints{1, 2});
}

TEST_CASE("a container of the user's own is used in place, and kept alive", "[wrap]") {
  auto matrix = std::make_shared<ColumnMajorMatrix>();
  const std::weak_ptr<ColumnMajorMatrix> watcher = matrix;
  Tensor row = wrap(matrix).select(0, 1);
  row.at<int>({0}) = 40;
  CHECK(matrix->values[2] == 40);

  matrix->has_strides = false;
  matrix->read_only = true;
  check_holds(wrap(matrix), {2, 3}, {1, 40, 2, 5, 3, 6});
  CHECK(wrap(matrix).is_read_only());
  matrix->rank = 65;
  CHECK_REFUSED("rank 65", wrap(matrix));
  CHECK_REFUSED("null", wrap(std::shared_ptr<const ITensor>()));

  matrix.reset();
  check_holds(row, {3}, {40, 5, 6});
  row = {};
  CHECK(watcher.expired());
}

TEST_CASE("a tensor takes over a buffer of its size", "[wrap]") {
  std::vector<TensorBuffer> buffers;
  const void* const memory = buffers.emplace_back(6, DType::i32).data();
  CHECK_REFUSED("needs 8 elements", wrap(std::move(buffers[0]), {2, 4}));
  CHECK(buffers[0].data() == memory);
  const Tensor tensor = wrap(std::move(buffers[0]), {2, 3});
  CHECK(tensor.data<int>() == memory);
  CHECK(buffers[0].empty());
}

}  // namespace tenon::test
