#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "support/random.hpp"

namespace tenon::test {
namespace {

std::string member(const std::string& name, const std::string& dtype, const std::string& shape,
                   const std::string& offsets) {
  return '"' + name + R"(":{"dtype":)" + dtype + R"(,"shape":)" + shape + R"(,"data_offsets":)" +
         offsets + '}';
}

/// With four bytes of data.
std::string file_with(const std::string& members) { return framed('{' + members + '}', "abcd"); }

std::string bytes_at(const std::string& name, int begin, int end) {
  return member(name, R"("U8")", '[' + std::to_string(end - begin) + ']',
                '[' + std::to_string(begin) + ',' + std::to_string(end) + ']');
}

TEST_CASE("a file that is cut short anywhere is refused") {
  const std::string file = file_of({{"a", "U8", "2", "xy"}, {"b", "F32", "1", "abcd"}});
  for (std::size_t size = 0; size < file.size(); ++size) {
    check_refused(file.substr(0, size), "(cut short?)");
  }
  check_refused(file.substr(0, file.size() - 1),
                R"(tensor "b" ends at byte )" + std::to_string(file.size()) +
                    ", but the file has " + std::to_string(file.size() - 1));
}

TEST_CASE("other kinds of file are named") {
  const std::string rest = "the rest of the file";
  check_refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer");
  check_refused("PK\x03\x04" + rest, "zip archive");
  check_refused("\x80\x02" + rest, "pickle");
  check_refused("\x80\x04\x95" + rest, "pickle");
  check_refused("tjgg" + rest, "before GGUF");
  check_refused(zip_of({{"notes.txt", rest}}), R"(entry "notes.txt" is not an .npy file)");
  check_refused("{\n  \"hidden_size\": 768}", "JSON text with no weight_map");
  check_refused("<!DOCTYPE html>", "web page");
  check_refused(rest, "not a safetensors file?");
  check_refused(raw<std::uint64_t>({100'000'001}) + "{}", "over the limit of 100 MB");
  check_refused(raw<std::uint64_t>({~std::uint64_t{0}}) + "{}", "over the limit of 100 MB");
}

TEST_CASE("offsets must tile the data") {
  check_refused(file_with(bytes_at("a", 0, 3) + ',' + bytes_at("b", 2, 4)),
                R"(tensors "a" and "b" overlap)");
  check_refused(file_with(bytes_at("a", 0, 4) + ',' + bytes_at("b", 0, 4)), "overlap");
  check_refused(file_with(bytes_at("a", 1, 4)), R"(bytes before tensor "a" belong to no tensor)");
  check_refused(file_with(bytes_at("a", 0, 2)), "the last 2 bytes belong to no tensor");
  const std::string most = "9223372036854775807";
  check_refused(file_with(member("a", R"("U8")", '[' + most + ']', "[0," + most + ']')),
                R"(tensor "a" ends at byte)");
  for (const char* offsets : {"[4,0]", "[0]", "[]", "[0,4,4]", "[-1,3]", "[0,4.5]", R"([0,"4"])",
                              "4", "null", "[0,18446744073709551615]", "[[0,4]]"}) {
    check_refused(file_with(member("a", R"("U8")", "[4]", offsets)), "data_offsets must be two");
  }
}

TEST_CASE("shapes must fit their bytes") {
  const auto with_shape = [](const char* dtype, const std::string& shape) {
    return file_with(member("a", dtype, shape, "[0,4]"));
  };
  check_refused(with_shape(R"("F32")", "[2]"), "takes 8 bytes, but its offsets span 4");
  check_refused(with_shape(R"("F6_E3M2")", "[4]"), "4 six-bit values, but its offsets span 4");
  check_refused(with_shape(R"("F4")", "[7]"), "does not fill whole bytes");
  check_refused(with_shape(R"("F32")", "[4611686018427387905]"), "does not fit in 63 bits");
  check_refused(with_shape(R"("X")", "[4294967296,4294967296]"), "does not fit in 63 bits");
  for (const char* shape : {"[-4]", "[4.0]", "[[4]]", "4", "{}", "[null]", "[true]"}) {
    check_refused(with_shape(R"("U8")", shape), R"(tensor "a": shape must be a list)");
  }
  std::string axes = "4";
  for (int axis = 1; axis < 64; ++axis) axes += ",1";
  CHECK(load_bytes(with_shape(R"("U8")", '[' + axes + ']')).at("a").rank() == 64);
  check_refused(with_shape(R"("U8")", '[' + axes + ",1]"), "at most 64");
}

TEST_CASE("nothing may be given twice") {
  check_refused(file_with(bytes_at("a", 0, 2) + ',' + bytes_at("\\u0061", 2, 4)),
                R"(tensor "a" is listed twice)");
  check_refused(file_with(R"("a":{"dtype":"U8","dtype":"I8"})"), R"(has "dtype" twice)");
  check_refused(file_with(R"("__metadata__":{"k":"1","k":"2"})"), R"(key "k" is listed twice)");
  check_refused(file_with(R"("__metadata__":{},"__metadata__":{})"), "__ is listed twice");
}

TEST_CASE("a malformed header is refused with its cause") {
  check_refused(framed(""), "not valid JSON");
  check_refused(framed("{} x"), "not valid JSON at byte 11");
  check_refused(framed("{\"" + std::string(100'000, 'a')), "not valid JSON");
  check_refused(framed("{\"\xFF\":{}}"), "UTF-8");
  check_refused(framed("[]"), "must be a JSON object");
  check_refused(file_with(R"("a":1)"), R"(tensor "a" must be an object)");
  check_refused(file_with(R"("\u001b[2J":{})"), R"(tensor "\x1b[2J" has no "dtype")");
  check_refused(file_with(R"("a":{"dtype":"U8","shape":[4]})"), R"(has no "data_offsets")");
  check_refused(file_with(member("a", "8", "[4]", "[0,4]")), "dtype must be a string");
  check_refused(file_with(R"("__metadata__":[])"), "must be an object");
  check_refused(file_with(R"("__metadata__":{"step":1})"), R"(key "step" must be a string)");
  check_refused(file_with(R"("a":{"x":)" + std::string(1'000'000, '[')), "deeper than 64");
}

TEST_CASE("an .npy or .npz file that is cut short anywhere is refused") {
  const std::string array = npy_of("<i4", "(2,)", counting(2));
  for (const std::string& file : {array, zip_of({{"a.npy", array, true}}, true)}) {
    for (std::size_t size = 0; size < file.size(); ++size) {
      check_refused(file.substr(0, size), "(cut short?)");
    }
  }
  check_refused(zip_of({{"a.npy", array.substr(0, 130)}}), R"(tensor "a" ends at byte 136)");
}

TEST_CASE("a malformed .npy header is refused with its cause") {
  const auto with_shape = [](const std::string& shape) { return npy_of("<i4", shape, "abcd"); };
  for (const char* shape : {"(-1,)", "(x,)", "(9223372036854775808,)", "(,)"}) {
    check_refused(with_shape(shape), "expected at most 64 extents");
  }
  check_refused(with_shape("(1.0,)"), R"x(expected ")", at ".0,))x");
  check_refused(with_shape("[1]"), R"(expected "(")");
  check_refused(with_shape("(4611686018427387904, 4)"), "does not fit in 63 bits");
  check_refused(with_shape("(1099511627776,)"), "(cut short?)");
  check_refused(with_shape("(1,), 'shape': (1,)"), "once each");
  check_refused(with_shape("(1,)") + "some other bytes", "does not start as an .npy file does");
  check_refused(npy_framed("{'descr': '<i4'}", ""), "once each");
  check_refused(npy_framed("{'descr': __import__('os')}", ""), "expected a string");
  check_refused(npy_framed("{'descr': '<i4", ""), "the end of a string");
  check_refused(npy_framed("{'fortran_order': 0}", ""), "True or False");
  check_refused(npy_framed("{'descr': " + std::string(500'000, '['), "", 2), "levels of nesting");
  check_refused(npy_framed(std::string(1 << 20, ' '), "", 2), "over the limit of 1 MiB");
  check_refused(npy_framed("{}", "", 4), "version 4");
  check_refused(npy_of("|O", "(1,)", "\x80\x04N."), R"(tensor "bad" is a Python pickle)");
}

TEST_CASE("a zip entry must be what it declares") {
  const std::string array = npy_of("<i4", "(2,)", counting(2));
  const std::string larger = R"(zip entry "a.npy" is larger than the 136 bytes that it declares)";
  check_refused(zip_of({{"a.npy", array + "more", false, -4}}), larger);
  check_refused(zip_of({{"a.npy", array, false, 4}}), "more than its 136 stored ones can hold");
  check_refused(zip_of({{"a.npy", array, true, 1LL << 40}}, true), "stored ones can hold");
  check_refused(zip_of({{"a.npy", array + "more"}}), "belong to no tensor");
  check_refused(zip_of({{"a.npy", array}, {"a.npy", array}}), R"(tensor "a" is listed twice)");

  // These show only once the data is read.
  const auto error_for = [](const std::string& file) {
    return error_of([&] { load_bytes(file); });
  };
  const std::string bomb = array + std::string(1 << 20, '\0');
  CHECK_THAT(error_for(zip_of({{"a.npy", bomb, true, -(1 << 20)}})), contains(larger));
  const auto damaged = contains(R"(zip entry "a.npy" is damaged)");
  CHECK_THAT(error_for(zip_of({{"a.npy", array.substr(0, 132), true, 4}})), damaged);
  for (const bool deflated : {false, true}) {
    std::string file = zip_of({{"a.npy", array, deflated}});
    file[file.find(array) + array.size() - 1] = 1;
    CHECK_THAT(error_for(file), damaged);
    const Checkpoint checkpoint(std::as_bytes(std::span(file)));
    CHECK_THAT(error_of([&] { checkpoint.read_slice("a", {{0, 0, 1}}); }), damaged);
  }
}

TEST_CASE("a malformed index is refused with its cause") {
  for (const char* shard : {"../a.safetensors", "sub/../../a", "/a.safetensors", "link/../a"}) {
    check_refused(index_of({{"w", shard}}),
                  R"(tensor "w" is ")" + std::string(shard) + "\", which leaves");
  }
  for (const char* shard : {"1", "null", "[]", "{}", R"("")", R"("a\u0000b")"}) {
    check_refused(R"({"weight_map":{"w":)" + std::string(shard) + "}}", "must be a file name");
  }
  check_refused(R"({"weight_map":["a"]})", "weight_map must be an object");
  check_refused(R"({"weight_map":{},"weight_map":{}})", "listed twice");
  check_refused(R"({"weight_map":{"w":"a")", "the index is not valid JSON");
  check_refused(R"({"metadata":)" + std::string(1'000'000, '['), "deeper than 64");
  const Folder folder;
  CHECK_THAT(error_of([&] { load(folder.write("a.json", "// note\n" + index_of({}))); }),
             contains("the index is not valid JSON at byte 0"));
  CHECK_THAT(error_of([] { load_bytes(index_of({})); }), contains("must be opened by its path"));
}

TEST_CASE("a damaged header is refused, or else claims exactly the bytes that follow it") {
  const std::vector<Stored> tensors = one_of_each_dtype();
  const std::string file = file_of(tensors, R"({"k":"v"})");
  std::size_t data_bytes = 0;
  for (const Stored& tensor : tensors) data_bytes += tensor.data.size();

  const std::string_view marks = R"({}[]",:-0123456789 F\)";
  Random random(7);
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = file;
    damaged[random.below(file.size() - data_bytes)] = marks[random.below(marks.size())];
    std::size_t claimed = 0;
    const std::string error = error_of([&] {
      const Weights weights = load_bytes(damaged);
      for (const auto& item : weights) claimed += item.second.storage_bytes();
      for (const auto& item : weights.opaque()) claimed += item.second.bytes.storage_bytes();
      ++accepted;
    });
    CAPTURE(round, error);
    REQUIRE((claimed == data_bytes || error.starts_with("runtime_error: checkpoint in memory: ")));
  }
  CHECK((accepted > 0 && accepted < 1000));
}

}  // namespace
}  // namespace tenon::test
