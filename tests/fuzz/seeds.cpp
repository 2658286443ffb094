// Writes the fuzzer's first inputs into the working directory: small, valid files of each format.
#include <fstream>

#include "io/files.hpp"

int main() {
  using namespace tenon::test;
  const std::string array = npy_of(">i2", "(2, 2)", "abcdefgh", true);
  const std::string records =
      npy_framed("{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1L,)}", "abcd", 3);
  const std::string seeds[] = {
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
