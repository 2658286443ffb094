// Writes the fuzzer's first inputs into the working directory: small, valid files of each format.
#include <fstream>

#include "io/files.hpp"

int main() {
  using namespace tenon::test;
  const std::string array = npy_of(">i2", "(2, 2)", "abcdefgh", true);
  const std::string records =
      npy_framed("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1L,)}", "abcd", 3);
  const std::string state = pickled_dict(
      {{"w", pickled_tensor(1, {2, 2}, {1, 2})}, {"n", "]q\1(K\1K\2e"}, {"again", "h\1"}});
  const std::string seeds[] = {
      gguf_of({{"q", 8, {32, 1}, std::string(34, 'q')}, {"w", 0, {1}, "abcd"}, {"x", 99, {2}, "x"}},
              {gguf_key("general.alignment", 4, raw<int>({8})),
               gguf_key("split.count", 2, raw<short>({2})),
               gguf_key("k", 9, gguf_array(9, 1, gguf_array(8, 1, gguf_string("s"))))},
              8),
      pytorch_of(state, std::string(24, 's')),
      '\x80' + ('\2' + state) + '.',
      file_of({{"w", "F32", "1,2", "abcdefgh"}, {"\\u00e9", "F4", "2", "x"}}, R"({"k":"v"})"),
      file_of({{"six", "F6_E2M3", "4", "abc"}, {"none", "I64", "0", ""}}, "null"),
      index_of({{"a", "one.safetensors"}, {"b", "./sub/two.safetensors"}}),
      array + array,
      records,
      zip_of({{"a.npy", array}, {"b.npy", records, true}}),
      zip_of({{"a.npy", array, true}}, true)};
  int number = 0;
  for (const std::string& seed : seeds) {
    if (!(std::ofstream(std::to_string(++number), std::ios::binary) << seed).flush()) return 1;
  }
}
