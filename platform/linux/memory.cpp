#include "platform/memory.hpp"

#include <sys/mman.h>

#include <ctime>

namespace tenon::platform {
namespace {

std::chrono::nanoseconds thread_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void advise_huge_pages(void* address, std::size_t bytes, bool is_wanted) noexcept {
  ::madvise(address, bytes, is_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

std::chrono::nanoseconds populate_pages(void* address, std::size_t bytes) noexcept {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, since Linux 5.14 and glibc 2.35.
  const std::chrono::nanoseconds start = thread_time();
  ::madvise(address, bytes, populate_write);
  return thread_time() - start;
}

}  // namespace tenon::platform
