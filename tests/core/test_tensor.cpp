// The handle, and the functions that make tensors.
#include <complex>
#include <set>

#include "core/helpers.hpp"

namespace tenon::test {

TEST_CASE("a new tensor is row-major, f32 and on the cpu unless told otherwise", "[tensor]") {
  const Tensor tensor = empty({2, 3, 4});
  CHECK(tensor.dtype() == DType::f32);
  CHECK(tensor.device() == device("cpu"));
  CHECK(tensor.rank() == 3);
  CHECK(tensor.size(-1) == 4);
  CHECK(tensor.numel() == 24);
  CHECK(tensor.storage_bytes() == 96);
  CHECK(tensor.strides() == Shape{12, 4, 1});
  CHECK(tensor.offset() == 0);
  CHECK((tensor.is_contiguous() && !tensor.is_read_only()));
  CHECK_REFUSED("axis 3 is out of range for f32[2, 3, 4]", tensor.size(3));
}

TEST_CASE("handles share a tensor, and a view is another tensor", "[tensor]") {
  const Tensor tensor = counting({4});
  Tensor handle;
  handle = tensor;
  CHECK(tensor.name().empty());
  handle.set_name("weights");
  fill(handle, 7);
  CHECK(handle.id() == tensor.id());
  CHECK(tensor.name() == "weights");
  CHECK(ints(tensor) == Ints(4, 7));

  const Tensor view = tensor.view({4});
  CHECK(view.id() != tensor.id());
  CHECK(view.name().empty());
  CHECK(view.shares_storage_with(tensor));
  CHECK_FALSE(tensor.clone().shares_storage_with(tensor));
}

TEST_CASE("ids are unique across threads, which may share a handle", "[tensor]") {
  constexpr std::size_t per_thread = 10'000;
  std::vector<std::uint64_t> ids(4 * per_thread);
  const auto heap = std::make_shared<HeapResource>();
  Tensor shared = empty({4}, DType::u8, {}, heap);
  on_threads(4, [&](int thread) {
    for (std::size_t i = 0; i < per_thread; ++i) {
      ids[thread * per_thread + i] = Tensor(shared).flip({0}).id();
    }
  });
  CHECK(std::set(ids.begin(), ids.end()).size() == ids.size());
  CHECK(heap->live_bytes == 4);
  shared = {};
  CHECK(heap->live_bytes == 0);
}

TEST_CASE("an undefined tensor throws when it is used", "[tensor]") {
  std::vector<Tensor> tensors{counting({2})};
  const Tensor taken = std::move(tensors[0]);
  CHECK(taken.defined());
  CHECK_FALSE(tensors[0].defined());
  CHECK_REFUSED("undefined", tensors[0].shape());
  CHECK_REFUSED("undefined", Tensor().clone());
  CHECK_REFUSED("undefined", Tensor().to_vector<int>());
  CHECK_REFUSED("undefined", copy(taken, Tensor()));
  CHECK_REFUSED("undefined", cat({taken, Tensor()}));
}

TEST_CASE("a scalar has one element and no axes", "[tensor]") {
  const Tensor scalar = full({}, 5);
  CHECK(scalar.rank() == 0);
  check_holds(scalar, {}, {5});
  check_holds(from_values({6}, {}), {}, {6});
  check_holds(scalar.to(opaque(), DType::u4), {}, {5});
}

TEST_CASE("an empty tensor allocates nothing", "[tensor]") {
  const auto heap = std::make_shared<HeapResource>();
  const Tensor none = zeros({2, 0, 3}, DType::i32, {}, heap);
  fill(none, 1);
  check_holds(none, {2, 0, 3}, {});
  check_holds(none.permute({2, 1, 0}).flip({1}).to(opaque(), DType::i4), {3, 0, 2}, {});
  CHECK(none.span<int>().empty());
  CHECK(none.bytes().empty());
  CHECK(heap->allocations == 0);
}

TEST_CASE("zeros and full work for every dtype on every device", "[tensor]") {
  using Values = std::vector<std::complex<double>>;
  for (const Device device : {Device(), opaque()}) {
    for (const DType dtype : all_dtypes) {
      INFO(dtype << " on " << device);
      const Tensor fours = full({5}, 4, dtype, device);
      CHECK((fours.dtype() == dtype && fours.device() == device));
      CHECK(fours.to_vector<Values::value_type>() == Values(5, dtype == DType::boolean ? 1 : 4));
      CHECK(zeros({5}, dtype, device).to_vector<Values::value_type>() ==
            Values(5, dtype == DType::f8_e8m0 ? 0x1p-127 : 0));
    }
  }
}

TEST_CASE("full and from_values take their dtype from the values", "[tensor]") {
  CHECK(full({1}, 1).dtype() == DType::i32);
  CHECK(full({1}, 1.0F).dtype() == DType::f32);
  CHECK(full({1}, 1.0).dtype() == DType::f32);
  CHECK(ones({2}, Device("cpu")).to_vector<float>() == std::vector{1.0F, 1.0F});
  for (const Tensor& made : {empty({1}, Device()), zeros({1}, Device())})
    CHECK(made.dtype() == DType::f32);
  CHECK(full({1}, BFloat16(1)).dtype() == DType::bf16);
  check_holds(from_values<float>({1, 2, 3, 4, 5, 6}, {2, 3}), {2, 3}, {1, 2, 3, 4, 5, 6});
  check_holds(from_values<Float16>({1, 2}), {2}, {1, 2});
  check_holds(from_values(Ints{}), {0}, {});

  const std::vector<bool> flags{true, false, true};
  CHECK(from_values(flags).dtype() == DType::boolean);
  CHECK(from_values(flags).to_vector<bool>() == flags);

  Ints source{1, 2};
  const Tensor copied = from_values(std::span<const int>(source), {2});
  source[0] = 9;
  CHECK(ints(copied) == Ints{1, 2});
  CHECK_REFUSED("i32[3] needs 3 values, and got 2", from_values(source, {3}));
}

TEST_CASE("an odd count of four-bit values leaves the spare nibble zero", "[tensor]") {
  const Tensor three = full({3}, 1, DType::u4, {}, std::make_shared<HeapResource>());
  CHECK(three.bytes().size() == 2);
  CHECK(std::to_integer<int>(three.bytes()[1]) == 0x01);
}

TEST_CASE("impossible shapes are errors", "[tensor]") {
  CHECK(tenon::empty(std::vector<std::int64_t>(64, 1)).rank() == 64);
  CHECK_REFUSED("at most 64 axes", tenon::empty(std::vector<std::int64_t>(65, 1)));
  CHECK_REFUSED("negative", zeros({2, -3}));
  CHECK_REFUSED("not a dtype", empty({0}, static_cast<DType>(23)));
  CHECK_OVERFLOWS("63 bits", empty({1LL << 32, 1LL << 32}, DType::u8));
  CHECK_OVERFLOWS("f32", empty({1LL << 61}));
  CHECK_OVERFLOWS("63 bits", from_values({1}, {1LL << 62}));
}

TEST_CASE("a tensor describes itself as plain data", "[tensor]") {
  const Tensor base = counting({2, 4});
  const Tensor view = base.slice(1, 1, 4, 2).read_only();
  TensorDescription description;
  view.as_interface().describe(&description);
  REQUIRE(description.rank == 2);
  CHECK(Shape(std::span(description.shape, 2)) == Shape{2, 2});
  CHECK(Shape(std::span(description.elements.strides, 2)) == Shape{4, 2});
  CHECK(description.elements.dtype == DType::i32);
  CHECK(description.elements.memory == base.data<int>());
  CHECK(description.elements.offset == 1);
  CHECK(description.read_only);
}

}  // namespace tenon::test
