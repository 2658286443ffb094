// DLPack on the cpu. tests/python exchanges with NumPy and PyTorch themselves.
#include "dlpack/producer.hpp"

#include <numeric>

namespace tenon::test {
namespace {

Ints counting(int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Ints imported(Producer& producer) { return from_dlpack(&producer.managed).to_vector<int>(); }

}  // namespace

TEST_CASE("an import honours byte_offset and strides") {
  Ints values = counting(16);
  Producer tail(values.data(), {8});
  tail.tensor.byte_offset = 32;
  CHECK(imported(tail) == Ints{8, 9, 10, 11, 12, 13, 14, 15});
  Producer reversed(&values[9], {2, 3}, {-4, -2});
  CHECK(imported(reversed) == Ints{9, 7, 5, 5, 3, 1});
  Producer repeated(&values[1], {2, 2}, {0, 3});
  CHECK(imported(repeated) == Ints{1, 4, 1, 4});
  Producer scalar(&values[7], {});
  scalar.tensor.shape = nullptr;
  CHECK(imported(scalar) == Ints{7});
  Producer nothing(nullptr, {2, 0});
  CHECK(from_dlpack(&nothing.managed).shape() == Shape{2, 0});

  Producer pinned(values.data(), {2}, {2});
  pinned.tensor.device = {kDLCUDAHost, 0};
  fill(from_dlpack(&pinned.managed), -1);
  CHECK(Ints(values.begin(), values.begin() + 4) == Ints{-1, 1, -1, 3});
}

TEST_CASE("an export describes a view in place, and outlives it") {
  Tensor matrix = from_values(counting(12), {3, 4});
  const int* const first = matrix.data<int>();
  const Consumer consumer(matrix.slice(1, 1, 3).flip({0}));
  matrix = {};
  const Tensor same_size = full({3, 4}, -1);
  CHECK(consumer.managed->version.major == 1);
  CHECK(consumer.managed->flags == 0);
  CHECK(consumer.place() == Ints{kDLCPU, 0});
  CHECK(consumer.shape() == Ints{3, 2});
  CHECK(consumer.strides() == Ints{-4, 1});
  CHECK(consumer.tensor.byte_offset == 0);
  CHECK(consumer.tensor.data == first + 9);
  CHECK(*static_cast<int*>(consumer.tensor.data) == 9);
  CHECK(Consumer(empty({0, 3})).tensor.data == nullptr);
}

TEST_CASE("every dtype has its code, and comes back") {
  // In the order of DType, from the numbers in DLPack's specification.
  const int codes[] = {6, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 17, 10, 12, 11, 13, 14, 2, 4, 2, 2, 5, 5};
  const int bits[] = {8, 4, 4, 8, 8, 16, 16, 32, 32, 64, 64, 4,
                      8, 8, 8, 8, 8, 16, 16, 32, 64, 64, 128};
  for (int i = 0; i < dtype_count; ++i) {
    const Tensor tensor = zeros({3}, all_dtypes[i]);
    INFO(tensor.dtype());
    CHECK(Consumer(tensor).dtype() == Ints{codes[i], bits[i], 1});
    const Tensor back = from_dlpack(to_dlpack(tensor));
    CHECK(back.dtype() == tensor.dtype());
    CHECK(back.bytes().data() == tensor.bytes().data());
  }
}

TEST_CASE("four-bit floats travel in pairs where rows are whole bytes") {
  std::uint8_t bytes[] = {0x42, 0x65, 0xCA, 0xED};
  Producer pairs(bytes, {2, 2});
  pairs.tensor.dtype = {kDLFloat4_e2m1fn, 4, 2};
  const Tensor tensor = from_dlpack(&pairs.managed);
  CHECK(tensor.shape() == Shape{2, 4});
  CHECK(tensor.to_vector<int>() == Ints{1, 2, 3, 4, -1, -2, -3, -4});

  const Consumer columns(tensor.slice(1, 2, 4));
  CHECK(columns.dtype() == Ints{17, 4, 2});
  CHECK(columns.shape() == Ints{2, 1});
  CHECK(columns.strides() == Ints{2, 1});
  CHECK(columns.tensor.data == bytes + 1);

  const Tensor turned = tensor.transpose().slice(0, 2, 0, -1);
  CHECK(Consumer(turned).dtype() == Ints{17, 4, 1});
  CHECK(from_dlpack(to_dlpack(turned)).to_vector<int>() == Ints{3, -3, 2, -2});
  CHECK_THROWS_WITH(Consumer(tensor.slice(1, 1, 3)), contains("middle of a byte"));
}

TEST_CASE("read-only stays read-only, through views and another export") {
  Ints values = counting(4);
  Producer producer(values.data(), {4});
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const Tensor view = from_dlpack(&producer.managed).view({2, 2}).transpose();
  CHECK_THROWS_WITH(fill(view, 0), contains("read-only"));
  CHECK(Consumer(view).managed->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
  CHECK(from_dlpack(to_dlpack(view)).is_read_only());
  CHECK_THROWS_WITH(to_dlpack<DLManagedTensor>(view), contains("read-only"));
  CHECK(from_dlpack(to_dlpack<DLManagedTensor>(view.clone())).to_vector<int>() == Ints{0, 2, 1, 3});
}

TEST_CASE("the deleter runs once, after the last view and export") {
  Ints values = counting(4);
  Producer producer(values.data(), {4});
  {
    const Consumer consumer(from_dlpack(&producer.managed).slice(0, 1, 3));
    CHECK(producer.deletions == 0);
  }
  CHECK(producer.deletions == 1);
  producer.managed.deleter = nullptr;
  CHECK(imported(producer) == values);
}

TEST_CASE("a refused import says why, and is still deleted once") {
  Ints values = counting(4);
  const auto check_refused = [&](const char* words, void (*spoil)(Producer&)) {
    Producer producer(values.data(), {2}, {2});
    spoil(producer);
    CHECK_THROWS_WITH(from_dlpack(&producer.managed), contains(words));
    CHECK(producer.deletions == 1);
  };
  check_refused("DLPack 2.x", [](Producer& bad) { bad.managed.version.major = 2; });
  check_refused("4 lanes", [](Producer& bad) { bad.tensor.dtype.lanes = 4; });
  check_refused("code 8", [](Producer& bad) { bad.tensor.dtype = {kDLFloat8_e4m3, 8, 1}; });
  check_refused("device type 8", [](Producer& bad) { bad.tensor.device = {kDLMetal, 0}; });
  check_refused("rank is -1", [](Producer& bad) { bad.tensor.ndim = -1; });
  check_refused("rank is 65", [](Producer& bad) { bad.tensor.ndim = 65; });
  check_refused("negative", [](Producer& bad) { bad.shape[0] = -2; });
  check_refused("null", [](Producer& bad) { bad.tensor.data = nullptr; });
  check_refused("2^56", [](Producer& bad) { bad.strides[0] = INT64_MIN; });
  check_refused("byte_offset", [](Producer& bad) { bad.tensor.byte_offset = UINT64_MAX; });
  check_refused("not contiguous", [](Producer& bad) { bad.tensor.dtype = {17, 4, 2}; });
  check_refused("padded", [](Producer& bad) {
    bad.tensor.dtype = {kDLInt, 4, 1};
    bad.managed.flags = DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  });
}

TEST_CASE("a device that DLPack cannot name is refused") {
  DeviceRegistry::instance().load_plugin(TENON_OPAQUE_PLUGIN);
  CHECK_THROWS_WITH(Consumer(empty({2}, DType::f32, device("opaque"))), contains("opaque:0"));
}

}  // namespace tenon::test
