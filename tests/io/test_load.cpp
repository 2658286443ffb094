#include <algorithm>
#include <filesystem>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "tenon/resources.hpp"

namespace tenon::test {
namespace {

/// The name of the first tensor that is not as expected, or nothing.
std::string first_difference(const Weights& weights, const std::vector<Stored>& expected,
                             Device device) {
  for (const Stored& stored : expected) {
    const Tensor& tensor = weights.at(stored.name);
    if (tensor.name() != stored.name || tensor.device() != device ||
        tensor.dtype() != parse_dtype(stored.dtype) || stored_bytes(tensor) != stored.data) {
      return stored.name;
    }
  }
  return weights.size() == expected.size() ? "" : "an extra one";
}

TEST_CASE("every dtype of the format loads") {
  for (const Device device : test_devices()) {
    const Weights weights = load_bytes(file_of(one_of_each_dtype()), {.device = device});
    CHECK(first_difference(weights, one_of_each_dtype(), device).empty());
    CHECK(weights.at("f4_e2m1").shape() == Shape{2, 16});
  }
}

TEST_CASE("tensors of every size load, as stored and converted") {
  const Twins& twins = tensors_of_many_sizes();
  const Folder folder;
  const std::string wide = folder.write("wide", file_of(twins.f32));
  const std::string narrow = file_of(twins.bf16);
  for (const Device device : test_devices()) {
    CAPTURE(device.name());
    CHECK(first_difference(load(wide, {device}), twins.f32, device).empty());
    CHECK(first_difference(load(wide, {device, DType::bf16}), twins.bf16, device).empty());
    CHECK(first_difference(load_bytes(narrow, {device, DType::f32}), twins.f32, device).empty());
  }
}

TEST_CASE("an F32 tensor at an odd offset loads exactly") {
  const std::vector<float> values = {1.5F, -2.25F, 3e-40F, 1e30F};
  const Folder folder;
  const std::string path =
      folder.write("odd", file_of({{"byte", "U8", "1", "x"}, {"w", "F32", "4", raw(values)}}));
  REQUIRE(Checkpoint(path).find("w")->offset % 2 == 1);
  CHECK(stored_bytes(load(path).at("w")) == raw(values));
  CHECK(stored_bytes(load(path, {.dtype = DType::f64}).at("w")) ==
        raw<double>({values.begin(), values.end()}));
}

TEST_CASE("scalars and empty tensors load from a path and from bytes") {
  const std::string file = file_of(
      {{"none", "F32", "0", ""}, {"one", "F32", "", raw<float>({7})}, {"flat", "F32", "2,0", ""}});
  const Folder folder;
  for (const Weights& weights :
       {load(folder.write("a", file)), load_bytes(file), load_bytes(file, {.dtype = DType::f16})}) {
    CHECK(weights.at("one").shape().empty());
    CHECK(weights.at("one").item<float>() == 7);
    CHECK(weights.at("none").shape() == Shape{0});
    CHECK(weights.at("flat").shape() == Shape{2, 0});
  }
  CHECK(load_bytes(framed("{}")).empty());
}

TEST_CASE("a dtype changes floating tensors only, less scales and those kept") {
  std::vector<Stored> tensors = one_of_each_dtype();
  tensors.push_back({"x[0]", "F32", "1", "abcd"});
  std::string converted;
  for (const auto& [name, tensor] :
       load_bytes(file_of(tensors), {.dtype = DType::bf16,
                                    .keep = {"*fnuz", "f?4", "f3", "x[0]"},
                                    .allow_overflow = true})) {
    if (tensor.dtype() == DType::bf16) converted += name + ' ';
  }
  CHECK(converted == "bf16 f16 f32 f4_e2m1 f8_e4m3 f8_e5m2 ");

  for (const DType dtype : {DType::i8, DType::boolean, DType::c64}) {
    CHECK_THAT(error_of([&] { load_bytes(framed("{}"), {.dtype = dtype}); }),
               contains("invalid_argument: load: the dtype must be a floating one"));
  }
}

TEST_CASE("four-bit values are packed low nibble first, across chunks") {
  std::vector<float> values;
  std::string packed;
  for (int i = 0; i < 50'000; ++i) {
    values.insert(values.end(), {0.5F, 1, 6, -6, 0, 3});
    packed += "\x21\xF7\x50";
  }
  const std::string wide = file_of({{"w", "F32", "300000", raw(values)}});
  const std::string narrow = file_of({{"w", "F4", "300000", packed}});
  for (const Device device : test_devices()) {
    CHECK((stored_bytes(load_bytes(wide, {device, DType::f4_e2m1}).at("w")) == packed));
    CHECK((stored_bytes(load_bytes(narrow, {device, DType::f32}).at("w")) == raw(values)));
  }
}

TEST_CASE("a header loads the same however it is spelled") {
  const std::string b = R"("b":{"dtype":"U8","shape":[1],"data_offsets":[2,3]})";
  const std::string a = R"("é":{"dtype":"U8","shape":[2],"data_offsets":[0,2]})";
  const std::string both = '{' + a + ',' + b + '}';
  const std::vector<std::string> headers = {
      '{' + b + ',' + a + '}',
      " \r\n{\r\n\t" + a + " ,\n" + b + "\n}\n  ",
      "\xEF\xBB\xBF" + both,
      both + std::string(3, '\0'),
      '{' + a + R"(,"__metadata__":null,)" + b + '}',
      '{' + a + R"(,"__metadata__":{},)" + b + '}',
      R"({"\u00e9":{"data_offsets":[0,2],"shape":[2],"dtype":"U8"},)" + b + '}',
      R"({"é":{"x":{"shape":[-1.5,{"dtype":null}]},"dtype":"U8","y":[9],"shape":[2],)"
      R"("data_offsets":[0,2],"z":true},)" +
          b + '}',
      both + std::string(640 - both.size(), ' '),  // The length starts like a pickle.
  };
  for (const std::string& header : headers) {
    CAPTURE(header);
    CHECK(first_difference(load_bytes(framed(header, "xyz")),
                           {{"é", "U8", "2", "xy"}, {"b", "U8", "1", "z"}}, Device())
              .empty());
  }
}

TEST_CASE("a tensor of an unknown dtype leaves the others readable") {
  const std::string file = file_of({{"six", "F6_E2M3", "4", "abc"}, {"w", "U8", "2", "de"}});
  const Weights weights = load_bytes(file, {.dtype = DType::bf16});
  CHECK(first_difference(weights, {{"w", "U8", "2", "de"}}, Device()).empty());
  CHECK(stored_bytes(weights.opaque().at("six").bytes) == "abc");

  const auto refusal = contains(R"(tensor "six" has dtype "F6_E2M3")");
  CHECK_THAT(error_of([&] { weights.at("six"); }), refusal);
  CHECK_THAT(error_of([&] { Checkpoint(std::as_bytes(std::span(file))).read("six"); }), refusal);
}

TEST_CASE("a checkpoint lists its tensors with no allocation, and reads one") {
  const Folder folder;
  const std::string file = file_of({{"z", "I16", "1,2", "abcd"}, {"a", "F32", "", raw<float>({2})}},
                                   R"({"format":"pt"})");
  const auto tracker = std::make_shared<TrackingResource>(Device().memory_resource());
  Device().set_memory_resource(tracker);
  const Checkpoint checkpoint(folder.write("a", file));
  Device().set_memory_resource(nullptr);
  CHECK(tracker->stats().total_count == 0);

  REQUIRE(checkpoint.entries().size() == 2);
  const TensorEntry& entry = checkpoint.entries()[0];
  CHECK((entry.name == "z" && entry.dtype == DType::i16 && entry.shape == Shape{1, 2}));
  CHECK(file.substr(entry.offset, entry.bytes) == "abcd");
  CHECK((checkpoint.metadata() == Metadata{{"format", "pt"}}));
  CHECK(stored_bytes(checkpoint.read("a", {.dtype = DType::f64})) == raw<double>({2}));
  CHECK_THAT(error_of([&] { checkpoint.read("b"); }), contains(R"(no tensor named "b")"));
  CHECK_THAT(error_of([&] { checkpoint.read_all().at("zz"); }), contains("no tensor named"));
}

TEST_CASE("the error for a missing tensor suggests the nearest name") {
  const Tensor any = zeros({1});
  const Weights weights{{"h.0.attn.weight", any}, {"h.1.attn.weight", any}, {"model.norm", any}};
  const auto error_for = [&](const char* name) { return error_of([&] { weights.at(name); }); };
  CHECK_THAT(error_for("h.1.attn.wieght"), contains(R"(; did you mean "h.1.attn.weight"?)"));
  CHECK_THAT(error_for("norm"), contains(R"(did you mean "model.norm"?)"));
  CHECK(error_for("lm_head.bias") ==
        R"(invalid_argument: weights: there is no tensor named "lm_head.bias")");
}

TEST_CASE("a file that shrinks while it is open is an error") {
  const Folder folder;
  const std::string path = folder.write("a", file_of(tensors_of_many_sizes().f32));
  const Checkpoint checkpoint(path);
  std::filesystem::resize_file(path, 5'000'000);
  CHECK_THAT(error_of([&] { checkpoint.read_all(); }), contains("the file shrank"));
  CHECK_THAT(error_of([&] { checkpoint.read_all({.map = true}); }), contains("the file shrank"));
}

TEST_CASE("progress rises from nothing to everything, and can cancel or throw") {
  const Folder folder;
  const std::string path = folder.write("a", file_of(tensors_of_many_sizes().f32));
  std::uint64_t total = 0;
  for (const Stored& tensor : tensors_of_many_sizes().f32) total += tensor.data.size();
  for (const Device device : test_devices()) {
    std::vector<std::uint64_t> done;
    load(path, {.device = device, .progress = [&](const Progress& progress) {
                  done.push_back(progress.done_bytes);
                  return progress.total_bytes == total;
                }});
    CHECK((done.size() > 2 && done.front() == 0 && done.back() == total));
    CHECK(std::ranges::is_sorted(done));

    int calls = 0;
    const LoadOptions cancels{.device = device, .progress = [&](Progress) { return ++calls < 2; }};
    CHECK(error_of([&] { load(path, cancels); }) == "Cancelled: " + path + ": cancelled");
    CHECK(calls == 2);
  }
  const auto throws = [](const Progress& progress) {
    return progress.done_bytes == 0 ? true : throw std::invalid_argument("mine");
  };
  CHECK(error_of([&] { load(path, {.progress = throws}); }) == "invalid_argument: mine");
}

TEST_CASE("the pool's threads use the caller's stream") {
  const Device device = test_devices().back();
  const auto work_on = [](const Stream& stream) {
    const QueuePtr& queue = static_cast<NativeStream*>(stream.native_handle())->queue;
    return simulator().scheduler.end_of(queue).position;
  };
  const Folder folder;
  const std::string path = folder.write("a", file_of(tensors_of_many_sizes().f32));
  device.synchronize();
  const Stream stream(device);
  const std::uint64_t before = work_on(Stream::default_of(device));
  {
    const StreamScope scope(stream);
    save(folder.path("b"), load(path, {device}));
    convert(path, folder.path("c"), {device, DType::bf16});
  }
  CHECK(work_on(stream) > 0);
  CHECK(work_on(Stream::default_of(device)) == before);
  CHECK((folder.read("b") == folder.read("a")));
  CHECK(simulator().misuses().empty());
}

}  // namespace
}  // namespace tenon::test
