#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

std::string saved(const Weights& weights) {
  const Folder folder;
  save(folder.path("out"), weights);
  return folder.read("out");
}

TEST_CASE("every dtype and size is saved byte for byte, widest first, with the metadata") {
  const std::string dtypes = file_of(one_of_each_dtype(), R"({"a":"line\nbreak","format":"pt"})");
  const std::string sizes = file_of(tensors_of_many_sizes().f32);
  for (const Device device : test_devices()) {
    CHECK(saved(load_bytes(dtypes, {device})) == dtypes);
    CHECK((saved(load_bytes(sizes, {device})) == sizes));
  }
  CHECK(saved({}) == file_of({}));
}

TEST_CASE("views and tied tensors are saved as their values") {
  for (const Device device : test_devices()) {
    const Tensor w = from_values<std::int32_t>({1, 2, 3, 4, 5, 6}, {2, 3}, device);
    const Tensor nibbles =
        from_values<std::uint8_t>({0x21, 0x43}, {2}, device).bitcast(DType::f4_e2m1);
    CHECK(saved({{"a", w.transpose()},
                 {"b", w},
                 {"c", w},
                 {"d", w.select(0, 1)},
                 {"e", w.select(0, 1).select(0, 2).broadcast_to({2})},
                 {"f", w.select(0, 0).select(0, 1)},
                 {"g", w.slice(1, 0, 0)},
                 {"h", nibbles.slice(0, 1, 3)}}) ==
          file_of({{"a", "I32", "3,2", raw<int>({1, 4, 2, 5, 3, 6})},
                   {"b", "I32", "2,3", raw<int>({1, 2, 3, 4, 5, 6})},
                   {"c", "I32", "2,3", raw<int>({1, 2, 3, 4, 5, 6})},
                   {"d", "I32", "3", raw<int>({4, 5, 6})},
                   {"e", "I32", "2", raw<int>({6, 6})},
                   {"f", "I32", "", raw<int>({2})},
                   {"g", "I32", "2,0", ""},
                   {"h", "F4", "2", "2"}}));
  }
}

TEST_CASE("a view that is larger than a chunk is saved, wherever its chunks end") {
  constexpr int rows = 1201;
  constexpr int columns = 1003;
  std::vector<int> expected;
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) expected.push_back(row * columns + column);
  }
  const std::string file = file_of({{"w", "I32", "1201,17,59", counting(rows * columns)}});
  for (const Device device : test_devices()) {
    const Tensor view = load_bytes(file, {device}).at("w").permute({1, 2, 0});
    CHECK((saved({{"w", view}}) == file_of({{"w", "I32", "17,59,1201", raw(expected)}})));
  }
}

TEST_CASE("long metadata keeps its characters whole") {
  std::string escaped;
  for (int i = 0; i < 40'000; ++i) escaped += "\U0001F600\\n";
  const std::string file = file_of({}, R"({"a":"","long":")" + escaped + R"("})");
  const Folder folder;
  save(folder.path("a"), load_bytes(file));
  CHECK((folder.read("a") == file));
}

TEST_CASE("a name stays text") {
  const std::string name("a\"},\\\n\0é", 9);
  CHECK(saved({{name, one_byte().at("w")}}) == file_of({{R"(a\"},\\\n\u0000é)", "U8", "1", "x"}}));
}

TEST_CASE("a tensor of an unknown dtype is saved again, until it is replaced or erased") {
  const std::string file = file_of({{"v", "I16", "1", "de"}, {"w", "F6_E3M2", "2,2", "abc"}});
  Weights weights = load_bytes(file);
  CHECK(saved(weights) == file);

  Weights erased = weights;
  CHECK((erased.erase("w") && erased.erase("v") && !erased.erase("v")));
  CHECK(saved(erased) == file_of({}));

  weights.erase("v");
  weights.set("w", one_byte().at("w"));
  CHECK(saved(weights) == one_byte_file());
}

TEST_CASE("what the format cannot hold is refused by name, and the old file stays") {
  const Folder folder;
  const std::string path = folder.write("a", "old");
  const auto refusal = [&](const std::string& name, const Tensor& tensor) {
    return error_of([&] { save(path, {{"fine", zeros({2})}, {name, tensor}}); });
  };
  for (const Tensor& tensor : {zeros({2}, DType::i4), zeros({2}, DType::u4),
                               zeros({2}, DType::c128), zeros({3}, DType::f4_e2m1)}) {
    CHECK_THAT(refusal("w", tensor),
               contains("invalid_argument: " + path + R"(: safetensors cannot hold tensor "w")"));
  }
  CHECK_THAT(refusal("w", Tensor()), contains(R"(tensor "w" is undefined)"));
  CHECK_THAT(refusal("fine", zeros({1})), contains("listed twice"));
  CHECK_THAT(refusal("__metadata__", zeros({1})), contains("reserves the name"));
  CHECK_THAT(refusal("\xFF", zeros({1})), contains("not UTF-8"));
  for (const char* name : {"a.PT", "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    CHECK_THAT(error_of([&] { save(folder.path(name), {}); }),
               contains("Tenon writes safetensors"));
  }
  CHECK(folder.read("a") == "old");
  CHECK(folder.listing() == "a");
}

TEST_CASE("loading and saving to the same path keeps the values on disk and in memory",
          "[in_use]") {
  const Folder folder;
  const std::string path = folder.write("a", one_byte_file());
  const Weights weights = load(path);
  save(path, weights);
  CHECK(folder.read("a") == one_byte_file());
  CHECK(stored_bytes(weights.at("w")) == "x");

  const Weights mapped = load(path, {.map = true});
  save(path, mapped);
  CHECK(folder.read("a") == one_byte_file());
  save(path, {});
  CHECK(stored_bytes(mapped.at("w")) == "x");
}

}  // namespace
}  // namespace tenon::test
