// Every pair of dtypes against the reference.
#include <cfenv>
#include <cstdint>

#include "conformance/check.hpp"
#include "support/catch.hpp"
#include "tenon/create.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tenon::test {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t flush_denormals = 0x8040;  // MXCSR's FTZ and DAZ.
std::uint64_t control_register() { return _mm_getcsr(); }
void set_control_register(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr std::uint64_t flush_denormals = 0x1080000;  // FPCR's FZ and FZ16.
std::uint64_t control_register() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_control_register(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr std::uint64_t flush_denormals = 0;
std::uint64_t control_register() { return 0; }
void set_control_register(std::uint64_t /*bits*/) {}
#endif

struct Mode {
  const char* name;
  int rounding;
  bool flushes;
};

constexpr Mode modes[] = {{"denormals flushed", FE_TONEAREST, true},
                          {"rounding up", FE_UPWARD, false},
                          {"rounding down", FE_DOWNWARD, false},
                          {"rounding toward zero, denormals flushed", FE_TOWARDZERO, true}};

/// MinGW's `feholdexcept` and `fesetenv` would leave out the vector unit.
class ScopedMode {
 public:
  explicit ScopedMode(const Mode& mode) {
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(mode.rounding);
    if (mode.flushes) set_control_register(control_register() | flush_denormals);
  }
  ~ScopedMode() {
    std::fesetround(rounding_);
    set_control_register(control_);
  }

 private:
  int rounding_ = std::fegetround();
  std::uint64_t control_ = control_register();
};

/// Only the copy runs in `mode`: the reference needs the default one.
Route route_in(const Mode& mode) {
  return {.run = [&mode](const Tensor& source, const Tensor& destination, CopyOptions options) {
    const ScopedMode scope(mode);
    const std::uint64_t control = control_register();
    copy(source, destination, options);
    destination.device().synchronize();
    const std::uint64_t control_after = control_register();
    const int raised_exceptions = std::fetestexcept(FE_ALL_EXCEPT);
    REQUIRE(control_after == control);
    REQUIRE(raised_exceptions == 0);
    REQUIRE(std::fegetround() == mode.rounding);
  }};
}

void check_thoroughly(bool narrow_sources) {
  Random random(1);
  for (const Conversion& pair : all_conversions()) {
    if ((pair.from.bits <= 16) != narrow_sources) continue;
    const std::vector<Code> inputs = thorough_inputs(pair.from, pair.to, random);
    // At least 512, so that each code of a tiny source meets a vector loop.
    const Layout layout = dense({std::max<std::int64_t>(std::ssize(inputs), 512)});
    for (const bool clamp : {false, true}) {
      check_copy({{pair.from, pair.to, clamp}, inputs}, layout, layout);
    }
  }
}

Layout misaligned_run(std::int64_t length, Random& random) {
  Layout layout = dense({length}, random.one_in(4) ? 0 : random.between(1, 67));
  if (random.one_in(4)) layout.skew = random.between(1, 15);
  return layout;
}

}  // namespace

TEST_CASE("every value of 16 bits or fewer converts to every dtype", "[conversion]") {
  check_thoroughly(true);
}

TEST_CASE("wide values round once at every tie and limit of every dtype", "[conversion]") {
  check_thoroughly(false);
}

TEST_CASE("every pair converts at every tail length and misalignment", "[conversion]") {
  Random random(2);
  for (const Conversion& pair : all_conversions()) {
    const Samples plain = mixed_samples(pair, 331, random);
    const Samples clamped({pair.from, pair.to, true}, plain.inputs);
    for (std::int64_t length = 0; length <= 260; length += is_quick() ? 37 : 1) {
      const Layout source = misaligned_run(length, random);
      const Layout destination = misaligned_run(length, random);
      check_copy(random.one_in(2) ? plain : clamped, source, destination);
    }
  }
}

TEST_CASE("the caller's floating-point mode changes no result, and is kept", "[conversion]") {
  Random random(3);
  for (const Conversion& pair : all_conversions()) {
    const Samples samples = mixed_samples({pair.from, pair.to, random.one_in(4)}, 1021, random);
    for (const Mode& mode : modes) {
      INFO(mode.name);
      check_copy(samples, dense({1021}), dense({1021}), route_in(mode));
    }
  }
}

TEST_CASE("the caller's floating-point mode does not reach the threads", "[conversion][threads]") {
  if (skips_large_case()) return;
  Random random(4);
  for (const DType from :
       {DType::i32, DType::u64, DType::f8_e8m0, DType::f16, DType::bf16, DType::f32, DType::f64}) {
    for (const DType to : {DType::boolean, DType::i32, DType::f8_e4m3, DType::f8_e8m0, DType::f16,
                           DType::bf16, DType::f32, DType::f64}) {
      const Samples samples = mixed_samples({format(from), format(to)}, 1021, random);
      for (const Mode& mode : {modes[random.below(3)], modes[3]}) {
        INFO(mode.name);
        check_large_copy(samples, dense({300'007}), 0, route_in(mode));
      }
    }
  }
}

TEST_CASE("complex to real is refused", "[conversion]") {
  for (const DType from : {DType::c64, DType::c128}) {
    const Tensor source = zeros({4}, from, device_under_test());
    for (const Format& to : formats()) {
      if (to.parts == 1) CHECK_THROWS_AS(source.to(to.dtype), std::invalid_argument);
    }
  }
}

}  // namespace tenon::test
