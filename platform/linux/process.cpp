#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <span>

#include "platform/posix/variant.hpp"

namespace tenon::platform {

std::size_t libraries_before(const void* code) {
  struct Search {
    std::uintptr_t address;
    std::size_t count;
  } search{reinterpret_cast<std::uintptr_t>(code), 0};
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
    auto& [address, count] = *static_cast<Search*>(context);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const std::uintptr_t start = library->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && address >= start && address - start < segment.p_memsz)
        return 1;
    }
    ++count;
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.count;
}

bool is_main_thread() noexcept { return ::gettid() == ::getpid(); }

const char* variable_unless_privileged(const char* name) noexcept { return ::secure_getenv(name); }

}  // namespace tenon::platform
