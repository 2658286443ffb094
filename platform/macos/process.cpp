#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "platform/memory.hpp"
#include "platform/posix/variant.hpp"

namespace tenon::platform {

// Apple's processors have 16 KiB pages, and no larger ones for a program.
void advise_huge_pages(void* /*address*/, std::size_t /*bytes*/, bool /*is_wanted*/) noexcept {}

std::chrono::nanoseconds populate_pages(void* /*address*/, std::size_t /*bytes*/) noexcept {
  return {};
}

std::size_t libraries_before(const void* code) {
  Dl_info library{};
  const bool is_known = code != nullptr && ::dladdr(code, &library) != 0;
  std::uint32_t count = 0;
  while (count < _dyld_image_count() &&
         !(is_known && _dyld_get_image_header(count) == library.dli_fbase)) {
    ++count;
  }
  return count;
}

bool is_main_thread() noexcept { return ::pthread_main_np() != 0; }

const char* variable_unless_privileged(const char* name) noexcept {
  return ::issetugid() != 0 ? nullptr : std::getenv(name);
}

}  // namespace tenon::platform
