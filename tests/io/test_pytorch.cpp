#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

TEST_CASE("nested state dicts load, with strides and a shared storage") {
  const std::string inner = pickled_dict(
      {{"t", pickled_tensor(0, {3, 2}, {1, 3})}, {"tail", pickled_tensor(4, {2}, {1})}});
  const std::string root =
      pickled_dict({{"model", inner}, {"epoch", pickled(-3)}, {"note", pickled("n")}});
  for (const bool deflated : {false, true}) {
    for (const bool map : {false, true}) {
      const std::string file = pytorch_of(root, counting(6), deflated);
      const Weights weights = load_bytes(file, {.map = map});
      CHECK(weights.at("model.t").to_vector<int>() == std::vector{0, 3, 1, 4, 2, 5});
      CHECK(weights.at("model.tail").to_vector<int>() == std::vector{4, 5});
      CHECK((weights.metadata() == Metadata{{"note", "n"}}));
      CHECK(std::get<std::int64_t>(weights.typed_metadata().at("epoch")) == -3);
    }
  }
}

TEST_CASE("the plain values that torch.load allows by default are metadata") {
  const auto call = [](const std::string& function, const std::string& arguments) {
    return 'c' + function + "\n(" + arguments + "tR";
  };
  const std::string tensor = pickled_tensor(1, {2}, {1});
  const std::string root = pickled_dict(
      {{"milestones", call("collections\nCounter", '}' + pickled(30) + pickled(1) + 's')},
       {"frozen", call("__builtin__\nset", ']' + pickled("fc") + 'a')},
       {"hash", call("_codecs\nencode", pickled("ab") + pickled("latin1"))},
       {"empty", call("__builtin__\nbytearray", "")},
       {"xla", call("torch._utils\n_rebuild_device_tensor_from_cpu_tensor",
                    tensor + "ctorch\nint32\n" + pickled("xla:0") + '\x89')}});
  const std::string file = pytorch_of(root, counting(6));
  const Weights weights = load_bytes(file);
  CHECK(weights.at("xla").to_vector<int>() == std::vector{1, 2});
  CHECK((weights.metadata() == Metadata{{"frozen.0", "fc"}, {"hash", "ab"}}));
  CHECK(std::get<std::int64_t>(weights.typed_metadata().at("milestones.30")) == 1);
}

TEST_CASE("a PyTorch file may have no checksums, but not wrong ones") {
  const auto with_checksum = [](char byte) {
    std::string file = pytorch_of(pickled_tensor(4, {2}, {1}), counting(6));
    return file.replace(14, 4, 4, byte).replace(file.find("PK\1\2") + 16, 4, 4, byte);
  };
  CHECK(load_bytes(with_checksum(0)).at("arr_0").to_vector<int>() == std::vector{4, 5});
  check_refused(with_checksum(1), "is damaged");
}

TEST_CASE("any strides give the elements that they name, in a load, a slice and a conversion") {
  Random random(14);
  const std::string storage = counting(400'000);
  const Folder folder;
  for (int round = 0; round < 16; ++round) {
    const std::vector<std::int64_t> shape = {random.between(1, 90), random.between(1, 40),
                                             random.between(1, 60)};
    std::vector<std::int64_t> strides(3);
    for (std::int64_t& stride : strides) stride = random.pick<std::int64_t>({0, 1, 2, 60, 2000});
    CAPTURE(shape, strides);
    std::vector<int> expected;
    expected.reserve(shape[0] * shape[1] * shape[2]);
    for (std::int64_t at = 0; at < shape[0] * shape[1] * shape[2]; ++at) {
      expected.push_back(static_cast<int>(7 + at / shape[2] / shape[1] * strides[0] +
                                          at / shape[2] % shape[1] * strides[1] +
                                          at % shape[2] * strides[2]));
    }
    const std::string path = folder.write(
        "w.pt", pytorch_of(pickled_tensor(7, shape, strides), storage, round % 4 == 0));
    const Checkpoint file(path);
    CHECK((stored_bytes(file.read("w", {test_devices()[round % 3]})) == raw(expected)));
    CHECK((file.read_slice("w", {{1, -1, 0, -2}}).to_vector<int>() ==
           from_values(expected, shape).slice(1, -1, 0, -2).to_vector<int>()));
    CHECK(file.statistics().at(0)->max == expected.back());
    convert(path, folder.path("out"));
    CHECK((stored_bytes(load(folder.path("out")).at("w")) == raw(expected)));
  }
}

TEST_CASE("a folder of PyTorch's shards loads, and converts to safetensors") {
  const Folder folder;
  for (const std::string name : {"a", "b"}) {
    const std::string root = pickled_dict({{name, pickled_tensor(0, {}, {})}});
    folder.write("in/" + name + ".bin", pytorch_of(root, name + "...", true));
  }
  folder.write("in/pytorch_model.bin.index.json", index_of({{"a", "a.bin"}, {"b", "b.bin"}}));
  convert(folder.path("in"), folder.path("out/"), {.max_shard_bytes = 99});
  CHECK(folder.listing("out") == "model.safetensors");
  CHECK(folder.read("out/model.safetensors") ==
        file_of({{"a", "I32", "", "a..."}, {"b", "I32", "", "b..."}}, R"({"format":"pt"})"));
}

TEST_CASE("a pickle that is more than a state dict, or is damaged or oversized, is refused") {
  const auto check = [](const std::string& root, const std::string& cause) {
    check_refused(pytorch_of(root, counting(6)), cause);
  };
  check("cmy_package\nModel\n)R", R"(uses "my_package.Model". Tenon reads only state dicts)");
  check("N)\x81", "operation 0x81");
  check_refused(
      "\x80\x02\x8A\nl\xFC\x9C"
      "F\xF9 j\xA8P\x19.",
      "torch.save its plain tensors");
  check(pickled_tensor(1, {2, 3}, {3, 1}), "reaches past the 6 elements");
  check(pickled_tensor(0, {3}, {INT64_MAX}), "reaches past");
  check(pickled_tensor(0, {2}, {-1}), "negative");
  check(pickled_tensor(0, {1LL << 40}, {0}), "over the limit of 1 GiB");
  check("]q\1h\1a", "nests deeper than 64");  // A list that holds itself.
  std::string doubled = "N";
  for (int level = 0; level < 60; ++level) doubled += "q\1h\1\x86";
  check(doubled, "unfolds to over the limit");
  check("", "is damaged");
  check_refused(zip_of({{"a/data.pkl", pickled_tensor(0, {}, {}) + '.'}}),
                R"(storage "0" is missing)");
}

}  // namespace
}  // namespace tenon::test
