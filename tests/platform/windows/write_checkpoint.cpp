// A user's program, which includes <windows.h> first. It saves two tensors at its argument.
#include <windows.h>

#include <tenon/io.hpp>
#include <tenon/tenon.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const tenon::Tensor weight = tenon::ones({2, 3});
  tenon::save(reinterpret_cast<const char8_t*>(argv[1]),
              {{"weight_β", weight}, {"top", tenon::max(weight, {0})}});
}
