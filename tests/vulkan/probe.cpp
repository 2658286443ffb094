// The steps of gpu/probe.hpp that only vulkan has.
#include "gpu/probe.hpp"

#include <dlfcn.h>

#include <iostream>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>

const char* const tenon::test::tested_backend = "vulkan";

void tenon::test::take_backend_step(std::string_view step) {
  if (step == "loader") {
    const bool is_loaded = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_NOLOAD) != nullptr;
    std::cout << (is_loaded ? "the loader was loaded\n" : "no loader was loaded\n");
  } else if (step == "long-sum") {
    const Tensor ones = full({1}, 1, DType::i32).to(device("vulkan")).broadcast_to({1 << 26});
    std::cout << sum(ones).to_vector<int>()[0] << '\n';
  } else if (step == "time") {
    const Stream stream(device("vulkan"));
    const Event start = stream.record({.timed = true});
    const double seconds = stream.record({.timed = true}).seconds_since(start);
    std::cout << (seconds >= 0 ? "timed\n" : "backwards\n");
  } else {
    throw std::logic_error("unknown step");
  }
}
