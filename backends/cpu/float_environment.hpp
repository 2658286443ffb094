// Keeps the caller's floating-point state out of the kernels, and the kernels out of it.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace tenon::cpu {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing. It then
/// restores the modes and the exception flags. It uses the registers, since <cfenv> would cost more
/// than a small copy does.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

#if defined(__x86_64__)
  DefaultFloatEnvironment() noexcept : saved_(_mm_getcsr()) {
    constexpr unsigned flags = 0x3F;
    constexpr unsigned default_modes = 0x1F80;
    if ((saved_ & ~flags) != default_modes) _mm_setcsr(default_modes);
  }
  ~DefaultFloatEnvironment() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#elif defined(__aarch64__)
  DefaultFloatEnvironment() noexcept {
    asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(modes_), "=r"(flags_) : : "memory");
    if (modes_ != 0) asm volatile("msr fpcr, xzr" : : : "memory");
  }
  ~DefaultFloatEnvironment() {
    if (modes_ != 0) asm volatile("msr fpcr, %0" : : "r"(modes_) : "memory");
    asm volatile("msr fpsr, %0" : : "r"(flags_) : "memory");
  }

 private:
  std::uint64_t modes_ = 0;
  std::uint64_t flags_ = 0;
#else
  DefaultFloatEnvironment() noexcept {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace tenon::cpu
