// Tensors of more than 2^32 elements. The conformance suite's [huge] has the copies and the ops.
#include <sys/mman.h>

#include "streams/rig.hpp"
#include "support/folder.hpp"
#include "tenon/io.hpp"
#include "tenon/ops.hpp"

namespace tenon::test {

TEST_CASE("views reach past 2^32 elements", "[far]") {
  constexpr std::int64_t step = (std::int64_t{1} << 31) + 2;
  constexpr std::size_t bytes = 4 * step * sizeof(float);
  // Only the pages that are touched get memory.
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  const Tensor all =
      wrap(memory, {4, step}, DType::f32, {.deleter = [](void* data) { munmap(data, bytes); }});
  const Tensor far = all.slice(1, step - 2, step);
  copy(arange(8).view({4, 2}), far);
  CHECK(static_cast<const float*>(memory)[4 * step - 1] == 7);
  CHECK(far.transpose().to(DType::bf16).to_vector<int>() == Ints{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK((far + far.flip({0})).to_vector<int>() == Ints{6, 8, 6, 8, 6, 8, 6, 8});
  CHECK(sum(far, 0).to_vector<int>() == Ints{12, 16});
  CHECK(cumsum(far, 1).to_vector<int>() == Ints{0, 1, 2, 5, 4, 9, 6, 13});
  CHECK(matmul(far.transpose(), far).to_vector<int>() == Ints{56, 68, 68, 84});
  CHECK(index_select(all.view({-1}), 0, full({1}, 3 * step - 1)).to_vector<int>() == Ints{5});
  const Rig rig(bytes_only);
  CHECK(far.to(rig.device).select(0, 3).to_vector<int>() == Ints{6, 7});
}

TEST_CASE("a file holds a tensor of more than 2^32 elements", "[.huge]") {
  constexpr std::int64_t count = (std::int64_t{1} << 32) + 1000;
  const Tensor tensor = full({count}, 1, DType::f8_e4m3);
  fill(tensor.slice(0, count - 2, count), 3);
  for (const char* name : {"huge.safetensors", "huge.npz"}) {
    const Folder folder;
    const bool is_numpy = std::string_view(name).ends_with("npz");
    save(folder.path(name), {{"all", is_numpy ? tensor.bitcast(DType::u8) : tensor}});
    const Checkpoint file(folder.path(name));
    const Tensor end = file.read_slice("all", {{.start = count - 3}}).bitcast(DType::f8_e4m3);
    CHECK(end.to_vector<int>() == Ints{1, 3, 3});
    const Tensor loaded = file.read("all").bitcast(DType::f8_e4m3);
    CHECK(argmax(loaded).item<std::int64_t>() == count - 2);
    CHECK(min(loaded).item<int>() == 1);
  }
}

}  // namespace tenon::test
