// `checkpoint FILE` loads it, and `checkpoint FILE OUT` converts it to f16. Each prints the most
// bytes that the process held beyond the result.
#include <malloc.h>

#include <fstream>
#include <iostream>
#include <string>
#include <tenon/io.hpp>

namespace {

std::int64_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  std::int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3) {
    tenon::convert(argv[1], argv[2], {.dtype = tenon::DType::f16});
    std::cout << status_bytes("VmHWM:") << '\n';
  } else if (argc == 2) {
    const std::int64_t before = status_bytes("VmRSS:");
    const tenon::Weights weights = tenon::load(argv[1]);
    const std::int64_t peak = status_bytes("VmHWM:");
    tenon::release_cached();
    malloc_trim(0);
    std::cout << peak - (status_bytes("VmRSS:") - before) << '\n';
  }
  return argc == 2 || argc == 3 ? 0 : 2;
}
