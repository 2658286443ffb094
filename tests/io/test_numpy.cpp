#include <algorithm>
#include <locale>

#include "io/fixtures.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

namespace tenon::test {
namespace {

std::string swapped(std::string data, int width) {
  for (auto word = data.begin(); word != data.end(); word += width)
    std::reverse(word, word + width);
  return data;
}

/// The data of `counting(rows * columns)` in column-major order.
std::string by_columns(int rows, int columns) {
  std::vector<int> values(static_cast<std::size_t>(rows) * columns);
  int* next = values.data();
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) *next++ = row * columns + column;
  }
  return raw(values);
}

TEST_CASE("every version, byte order, layout and spelling of an .npy file gives the same tensor") {
  const std::string data = counting(6);
  const std::string literal = "{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }";
  const std::string usual = npy_framed(literal, data);
  const std::string turned = npy_of(">i4", "(2, 3)", swapped(by_columns(2, 3), 4), true);
  for (const std::string& file :
       {usual, npy_framed(literal, data, 2), npy_framed(literal, data, 3), turned,
        npy_of(">i4", "(2, 3)", swapped(data, 4)), npy_of("<i4", "(2, 3)", by_columns(2, 3), true),
        npy_of("=i4", "(2L, 3L,)", data), npy_of("int32", "(2, 3)", data),
        npy_of(">i", "(2, 3)", swapped(data, 4)),
        npy_framed(R"({ "shape":(2,3),"fortran_order":False,"descr":"i4"})", data),
        zip_of({{"arr_0.npy", usual}}), zip_of({{"arr_0.npy", turned, true}}),
        zip_of({{"arr_0.npy", usual}}, true), zip_of({{"arr_0.npy", usual, true}}, true),
        zip_of({{"__MACOSX/", ""}, {"__MACOSX/._arr_0.npy", "junk"}, {"arr_0.npy", usual}})}) {
    CAPTURE(file);
    for (const Device device : test_devices()) {
      const Weights weights = load_bytes(file, {device});
      CHECK((weights.size() == 1 && weights.at("arr_0").shape() == Shape{2, 3}));
      CHECK(stored_bytes(weights.at("arr_0")) == data);
    }
  }
}

TEST_CASE("each of NumPy's dtypes is read in both byte orders, and written as NumPy does") {
  const std::pair<std::string, DType> dtypes[] = {
      {"|i1", DType::i8},    {"|u1", DType::u8},     {"<i2", DType::i16}, {"<u2", DType::u16},
      {"<i4", DType::i32},   {"<u4", DType::u32},    {"<i8", DType::i64}, {"<u8", DType::u64},
      {"<f2", DType::f16},   {"<f4", DType::f32},    {"<f8", DType::f64}, {"<c8", DType::c64},
      {"<c16", DType::c128}, {"|b1", DType::boolean}};
  const Folder folder;
  for (const auto& [descr, dtype] : dtypes) {
    CAPTURE(descr);
    const int bytes = std::stoi(descr.substr(2));
    const std::string data =
        dtype == DType::boolean ? "\1" : std::string("0123456789abcdef", bytes);
    const std::string big = swapped(data, descr[1] == 'c' ? bytes / 2 : bytes);
    const Weights weights = load(folder.write("x.npy", npy_of('>' + descr.substr(1), "(1,)", big)));
    CHECK(weights.at("x").dtype() == dtype);
    save(folder.path("y.npy"), weights);
    CHECK(folder.read("y.npy") == npy_of(descr, "(1,)", data));
  }
}

TEST_CASE("scalars, empty arrays and arrays saved one after another load") {
  const std::string scalar = npy_of("<i4", "()", raw<int>({7}));
  const std::string none = npy_of("<f4", "(2, 0)", "", true);
  for (const std::string& file :
       {scalar + none, zip_of({{"arr_0.npy", scalar}, {"arr_0.1.npy", none, true}})}) {
    const Weights weights = load_bytes(file);
    CHECK((weights.at("arr_0").rank() == 0 && weights.at("arr_0").item<int>() == 7));
    CHECK(weights.at("arr_0.1").shape() == Shape{2, 0});
  }
  CHECK(load_bytes(zip_of({})).empty());
}

TEST_CASE("a locale that groups digits does not reach a header") {
  struct Grouping : std::numpunct<char> {
    char do_thousands_sep() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  const Folder folder;
  const std::locale before = std::locale::global(std::locale(std::locale(), new Grouping));
  const Weights weights = {{"w", zeros({2621, 401}, DType::u8)}};
  save(folder.path("w.npy"), weights);
  save(folder.path("w.safetensors"), weights);
  std::locale::global(before);
  const std::string data(2621 * 401, '\0');
  CHECK((folder.read("w.npy") == npy_of("|u1", "(2621, 401)", data)));
  CHECK((folder.read("w.safetensors") == file_of({{"w", "U8", "2621,401", data}})));
}

TEST_CASE("an .npz of tensors of every size is read and written") {
  std::vector<Zipped> members;
  for (const Stored& tensor : tensors_of_many_sizes().f32) {
    members.push_back({tensor.name + ".npy", npy_of("<f4", '(' + tensor.shape + ",)", tensor.data),
                       members.size() % 2 == 1});
  }
  const Folder folder;
  const std::string path = folder.write("in.npz", zip_of(members));
  save(folder.path("saved.npz"), load(path, {test_devices().back()}));
  convert(path, folder.path("converted.npz"));
  CHECK((folder.read("saved.npz") == folder.read("converted.npz")));
  CHECK(std::ranges::equal(
      unzip(folder.read("saved.npz")), members,
      [](const Zipped& a, const Zipped& b) { return a.name == b.name && a.data == b.data; }));
  convert(folder.path("saved.npz"), folder.path("out"), {.dtype = DType::bf16});
  CHECK((folder.read("out") == file_of(tensors_of_many_sizes().bf16)));
}

TEST_CASE("a column-major array that is larger than a chunk loads and converts") {
  const std::string file = npy_of("<i4", "(2111, 2003)", by_columns(2111, 2003), true);
  const std::string expected = counting(2111 * 2003);
  const Folder folder;
  for (const std::string& path :
       {folder.write("w.npy", file), folder.write("w.npz", zip_of({{"w.npy", file, true}}))}) {
    CHECK((stored_bytes(load(path).at("w")) == expected));
    convert(path, folder.path("out"));
    CHECK((folder.read("out") == file_of({{"w", "I32", "2111,2003", expected}})));
  }
  CHECK(folder.listing() == "out w.npy w.npz");
}

TEST_CASE("an .npz keeps names and metadata, also when it is empty") {
  const Folder folder;
  for (Weights weights : {Weights(), Weights{{"a/é b.npy", from_values<int>({1})}}}) {
    weights.metadata() = {{"note", "PK\x05\x06 é\n"}};
    save(folder.path("a.npz"), weights);
    const Weights loaded = load(folder.path("a.npz"));
    CHECK(loaded.metadata() == weights.metadata());
    CHECK((loaded.size() == weights.size() && loaded.contains("a/é b.npy") == !weights.empty()));
  }
}

TEST_CASE("strings, records and pickles in an .npz leave the other arrays readable") {
  const std::string records = "[('a', '<f4'), ('b]', [('c', '|u1')], (2,))]";
  const std::string file = zip_of(
      {{"text.npy", npy_of("<U1", "(1,)", "abcd")},
       {"records.npy",
        npy_framed("{'descr': " + records + ", 'fortran_order': False, 'shape': ()}", "abcdef")},
       {"objects.npy", npy_of("|O", "()", "\x80\x04N.")},
       {"w.npy", npy_of("|u1", "(1,)", "x")}});
  Weights weights = load_bytes(file);
  CHECK((weights.size() == 1 && stored_bytes(weights.at("w")) == "x"));
  CHECK(weights.opaque().at("records").stored_dtype == records);
  CHECK(stored_bytes(weights.opaque().at("text").bytes) == "abcd");
  CHECK_THAT(error_of([&] { weights.at("objects"); }), contains("a Python pickle"));

  const Folder folder;
  CHECK_THAT(error_of([&] { save(folder.path("a.safetensors"), weights); }),
             contains(R"(tensor "objects")"));
  weights.set_opaque("text", {FileFormat::npz, "<U1', 'descr': '|O", {1}, weights.at("w")});
  CHECK_THAT(error_of([&] { save(folder.path("a.npz"), weights); }), contains(R"(tensor "text")"));
}

TEST_CASE("from .npz to .npz, other arrays and other files are carried unchanged") {
  const std::vector<Zipped> members = {
      {"a.npy", npy_of("|u1", "(1,)", "x")},
      {"logo.png", "\x89PNG"},
      {"records.npy",
       npy_framed("{'descr': [('é', '|u1')], 'fortran_order': False, 'shape': (), }", "x", 3)},
      {"text.npy", npy_of("|S1", "(2, 2)", "abcd", true)},
      {"meta.json", R"({"k": 1})"}};
  const Folder folder;
  const std::string path = folder.write("in.npz", zip_of(members));
  CHECK((load(path).metadata() == Metadata{{"meta.json", R"({"k": 1})"}}));
  convert(path, folder.path("converted.npz"));
  save(folder.path("saved.npz"), load(path));
  for (const char* name : {"converted.npz", "saved.npz"}) {
    CHECK(std::ranges::equal(
        unzip(folder.read(name)), members,
        [](const Zipped& a, const Zipped& b) { return a.name == b.name && a.data == b.data; }));
  }
  CHECK(stored_bytes(load_bytes(zip_of({{"bare", members[0].data}})).at("bare")) == "x");
}

TEST_CASE("what NumPy's files cannot hold is refused") {
  const Folder folder;
  const auto refusal = [&](const char* name, const Weights& weights, SaveOptions options = {}) {
    return error_of([&] { save(folder.path(name), weights, options); });
  };
  const Tensor one = zeros({1});
  CHECK_THAT(refusal("a.npz", {{"w", one.to(DType::bf16)}}),
             contains(R"(tensor "w": they have no dtype for bf16; convert it to f32)"));
  CHECK_THAT(refusal("a.npy", {{"v", one}, {"w", one}}), contains("holds one tensor"));
  CHECK_THAT(refusal("a.npz", {{"w", one}}, {1}), contains("only safetensors"));
  for (const std::string& name :
       {std::string("a\0b", 3), std::string("\xFF"), std::string(70000, 'a')}) {
    CHECK_THAT(refusal("a.npz", {{name, one}}), contains("a zip entry cannot be named"));
  }
  Weights described;
  described.metadata()["note"] = std::string(70000, 'a');
  CHECK_THAT(refusal("a.npz", described), contains("the metadata takes"));
  CHECK(folder.listing().empty());
}

}  // namespace
}  // namespace tenon::test
