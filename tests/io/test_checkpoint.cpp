// An open checkpoint: slices, reading into a tensor, mapping and statistics.
#include <cmath>

#include "io/fixtures.hpp"
#include "platform/system.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"
#include "tenon/copy.hpp"
#include "tenon/create.hpp"
#include "tenon/resources.hpp"

namespace tenon::test {
namespace {

Checkpoint open_bytes(const std::string& file) {
  return Checkpoint(std::as_bytes(std::span(file)));
}

struct Sample {
  std::string file;
  Tensor values;  ///< Of its only tensor, and made with no file.
};

/// The same bytes as each kind of file reads them.
std::vector<Sample> samples_of(const Shape& shape) {
  const std::string text = to_string(shape);
  const std::string extents = text.substr(1, text.size() - 2);
  const std::string data = counting(shape.numel());
  const Tensor rows = wrap(data.data(), shape, DType::i32).clone();
  const Tensor columns = rows.view({shape[2], shape[1], shape[0]}).permute({2, 1, 0});
  const Tensor nibbles = rows.view({-1}).bitcast(DType::f4_e2m1).slice(0, 0, shape.numel());
  const std::string fortran = npy_of("<i4", '(' + extents + ')', data, true);
  return {
      {file_of({{"arr_0", "I32", extents, data}}), rows},
      {file_of({{"arr_0", "F4", extents, data.substr(0, shape.numel() / 2)}}), nibbles.view(shape)},
      {fortran, columns},
      {zip_of({{"arr_0.npy", fortran, true}}), columns}};
}

TEST_CASE("a slice is what slicing the whole tensor gives") {
  Random random(11);
  for (const Shape& shape : {Shape{4, 5, 7}, Shape{3, 6, 9001}, Shape{70, 1501, 3}}) {
    for (const Sample& sample : samples_of(shape)) {
      const Checkpoint checkpoint = open_bytes(sample.file);
      for (int round = 0; round < 24; ++round) {
        std::vector<Slice> slices;
        Tensor expected = sample.values;
        for (std::int64_t count = random.between(1, 3); count > 0; --count) {
          const std::int64_t axis = random.between(-3, 2);
          const std::int64_t extent = expected.size(axis);
          Slice slice{axis, random.between(0, extent / 2), random.between(extent / 2, extent + 1),
                      random.pick({1, 1, 1, 2, 5, 1100, -1, -3})};
          if (slice.step < 0) std::swap(slice.start, slice.stop);
          expected = expected.slice(axis, slice.start, slice.stop, slice.step);
          slices.push_back(slice);
        }
        CAPTURE(shape, round, expected.strides(), expected.shape());
        const Tensor slice = checkpoint.read_slice("arr_0", slices, {test_devices()[round % 3]});
        REQUIRE((slice.shape() == expected.shape() && slice.is_contiguous()));
        REQUIRE((stored_bytes(slice.to(DType::f32)) == stored_bytes(expected.to(DType::f32))));
      }
    }
  }
}

TEST_CASE("a slice takes memory for itself alone, and its errors name the tensor") {
  const std::string file = file_of({{"w", "I32", "1000,1000", counting(1'000'000)}});
  const auto tracker = std::make_shared<TrackingResource>(Device().memory_resource());
  Device().set_memory_resource(tracker);
  const Tensor slice = open_bytes(file).read_slice("w", {{0, 2, 4}, {.axis = 1, .start = -2}});
  Device().set_memory_resource(nullptr);
  CHECK(slice.to_vector<int>() == std::vector{2998, 2999, 3998, 3999});
  CHECK(tracker->stats().peak_bytes < 8192);
  CHECK_THAT(error_of([&] { open_bytes(file).read_slice("w", {{2}}); }),
             contains(R"(invalid_argument: checkpoint in memory: tensor "w": slice)"));
}

TEST_CASE("reading into a view converts, and writes nothing else") {
  const std::string file = file_of({{"w", "I32", "2,3", raw<int>({1, 2, 3, 4, 5, 6})}});
  const Checkpoint checkpoint = open_bytes(file);
  for (const Device device : test_devices()) {
    const Tensor whole = full({3, 3}, -1, DType::f16, device);
    checkpoint.read_into("w", whole.transpose().slice(0, 0, 2));
    CHECK(whole.to_vector<int>() == std::vector{1, 4, -1, 2, 5, -1, 3, 6, -1});

    const Tensor nibbles = full({5}, 9, DType::u4, device);
    checkpoint.read_into("w", nibbles.slice(0, 1, 4).unsqueeze(0), {{0, 1}});
    CHECK(nibbles.to_vector<int>() == std::vector{9, 4, 5, 6, 9});
  }
  const auto refusal = [&](const Tensor& tensor) {
    return error_of([&] { checkpoint.read_into("w", tensor); });
  };
  CHECK_THAT(refusal(empty({3, 2})), contains(R"(read i32[2, 3] of tensor "w" into f32[3, 2])"));
  CHECK_THAT(refusal(empty({2, 3}, DType::i32).read_only()), contains("read-only"));
  CHECK_THAT(refusal(empty({3}).broadcast_to({2, 3})), contains("overlaps itself"));
}

TEST_CASE("tensors that are mapped one by one share one mapping") {
  const Folder folder;
  const Checkpoint file(
      folder.write("a", file_of({{"a", "I32", "6", counting(6)}, {"b", "I32", "2", counting(2)}})));
  const Tensor first = file.read("a", {.map = true});
  CHECK(file.read("b", {.map = true}).bytes().data() == first.bytes().data() + 24);
}

TEST_CASE("mapped tensors are read-only views that outlive their checkpoint") {
  const Folder folder;
  const std::string file = file_of({{"w", "I32", "2,3", counting(6)},
                                    {"byte", "U8", "1", "x"},
                                    {"odd", "I32", "2", counting(2)},
                                    {"none", "I32", "0", ""}});
  const std::string path = folder.write("a", file);
  const auto check_mapped = [&](bool expected) {
    if (platform::this_system != platform::System::gnu_linux) return;
    CHECK((Folder::read_file("/proc/self/maps").find(path) != std::string::npos) == expected);
  };
  {
    const Weights weights = load(path, {.map = true});
    check_mapped(true);
    CHECK(weights.at("byte").bytes().data() == weights.at("w").bytes().data() + 24);
    for (const auto& [name, tensor] : weights)
      CHECK((tensor.is_read_only() && tensor.name() == name));
    CHECK(stored_bytes(weights.at("w")) == counting(6));
    CHECK(weights.at("odd").span<const int>()[1] == 1);
    CHECK(reinterpret_cast<std::uintptr_t>(weights.at("odd").data<const int>()) % 4 == 0);
    CHECK_THAT(error_of([&] { fill(weights.at("w"), 0); }), contains("read-only"));
  }
  check_mapped(false);

  const Tensor row = open_bytes(file).read_slice("w", {{0, 1}}, {.map = true});
  CHECK(static_cast<const void*>(row.data<const int>()) == &file[file.size() - 21]);
  for (const Sample& sample : samples_of({2, 3, 4})) {
    CHECK(load_bytes(sample.file, {.map = true}).at("arr_0").to_vector<float>() ==
          sample.values.to_vector<float>());
  }
  CHECK_THAT(error_of([&] { load(path, {.dtype = DType::f16, .map = true}); }),
             contains("give no dtype"));
  CHECK_THAT(error_of([&] { load(path, {.device = test_devices()[1], .map = true}); }),
             contains("on the cpu"));
}

TEST_CASE("statistics are exact over all the chunks of a tensor") {
  std::vector<float> values(3'000'001, 1);
  values[5] = values[2'000'000] = NAN;
  values[1'500'033] = -7;
  values.back() = 9;
  const std::string file =
      file_of({{"w", "F32", "3000001", raw(values)},
               {"ids", "I64", "2", raw<std::int64_t>({INT64_MIN + 1, INT64_MAX - 1})},
               {"count", "I32", "1", raw<int>({16'777'217})},
               {"nibbles", "F4", "2", "\xF1"},
               {"nan", "BF16", "1", raw<std::uint16_t>({0x7FC0})},
               {"complex", "C64", "2", raw<float>({1, NAN, 2, 3})}});
  const auto all = open_bytes(file).statistics();
  CHECK((all[0]->min == -7 && all[0]->max == 9 && all[0]->nan_count == 2));
  CHECK((all[1]->min == INT64_MIN + 1 && all[1]->max == INT64_MAX - 1 && all[1]->nan_count == 0));
  CHECK((all[2]->min == 16'777'217 && all[2]->max == 16'777'217));
  CHECK((all[3]->min == -6 && all[3]->max == 0.5));
  for (const int index : {4, 5}) CHECK((std::isnan(all[index]->min) && all[index]->nan_count == 1));
}

}  // namespace
}  // namespace tenon::test
