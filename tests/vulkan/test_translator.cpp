// What the translator refuses, and what it works out before run time. The conformance suite shows
// that what it accepts is right.
#include "support/catch.hpp"
#include "vulkan/translator/translator.hpp"

namespace tenon::test {
namespace {

/// `body` is line 5 of a kernel that has the buffer `out`.
vulkan::Translation translated(const std::string& body, const std::string& before = "") {
  return vulkan::translate("#line 1 \"k.c\"\nstruct Job { int32_t n; };\n" + before +
                               "\nvoid entry(__global int64_t* out,\nconst struct Job* job) {\n" +
                               body + "\n}\n",
                           "entry", false);
}

}  // namespace

TEST_CASE("what is outside the dialect is an error with its line") {
  const std::pair<const char*, const char*> cases[] = {
      {"unsigned x = 1;", "unsigned is not declared, or not in the dialect"},
      {"goto end;", "goto is not declared"},
      {"union { float f; } u;", "union is not declared"},
      {"out[0] = job->m;", "the struct has no member m"},
      {"out[0] = lgamma(1.0F);", "the dialect has no function lgamma"},
      {"out[0] = job->n * 0.5;", "this computes in double"},
      {"out[0] = out + 1 - out;", "pointers may not be subtracted"},
      {"job->n = 1;", "this cannot be assigned"},
      {"float a[2]; float* p = a; p += 1;", "this cannot be assigned"},
      {"float a, b; *(job->n ? &a : &b) = 1;", "only a TENON_GLOBAL pointer may be stored"},
      {"float a; out[0] = *(int32_t*)&a;", "only a TENON_GLOBAL pointer may be converted"},
      {"float a[job->n];", "expected a constant number"},
      {"switch (job->n) { default: case 1: break; }", "default must come last"},
      {"entry(out, job);", "nothing may be recursive"},
      {"if (false) { out[0] = 1.0F % 2; }", "these operands do not take %"},
      {"#include <math.h>", "the dialect has no #include"},
  };
  for (const auto& [body, error] : cases) {
    CHECK_THROWS_WITH(translated(body), contains(std::string("k.c:5: ") + error));
  }
  CHECK_THROWS_WITH(translated("X;", "#define X X"), contains("k.c:2: X expands to itself"));
}

// The C++ compiler gives the expected value.
#define CHECK_FOLDS(...)                                    \
  CHECK_THAT(translated("out[0] = " #__VA_ARGS__ ";").glsl, \
             contains(", " + std::to_string(static_cast<uint64_t>(__VA_ARGS__)) + "ul)"))

TEST_CASE("constants follow C's conversions") {
  CHECK_FOLDS(-7 / 2 * 10 + -7 % 2);
  CHECK_FOLDS(-1 + 0U);
  CHECK_FOLDS(-1 + (int64_t)0U);
  CHECK_FOLDS(0x80000000 + 0x80000000 + 2147483648);
  CHECK_FOLDS((uint8_t)511 + (int8_t)255 * (uint16_t)3);
  CHECK_FOLDS(-16 >> 2 ^ ~0U >> 28);
  CHECK_FOLDS((1 << 4 | 3) & ~1);
  // NOLINTNEXTLINE(clang-diagnostic-literal-conversion): that conversion is being checked.
  CHECK_FOLDS((0.1F == 0.1) + 2 * (0x1.8p1F == 3) + 4 * !0.5F);
  CHECK_FOLDS(sizeof(double) > 4 ? -1 : (uint64_t)1);
}

TEST_CASE("branches on constants are dropped, through calls and tables") {
  const std::string before =
      "const int32_t table[] = {5, 6, 7}; int32_t at(int32_t i) { if (i < 0) return 999; return "
      "table[i]; }";
  const vulkan::Translation fixed = translated("out[0] = at(1);", before);
  CHECK_THAT(fixed.glsl, contains(", 6ul)") && !contains("999"));
  CHECK(fixed.tables.empty());

  const vulkan::Translation varying = translated("out[0] = at(job->n);", before);
  CHECK_THAT(varying.glsl, contains("999"));
  CHECK(varying.tables == std::string("\5\0\0\0\6\0\0\0\7\0\0\0", 12));
  CHECK(varying.tables_offset == 16);
}

}  // namespace tenon::test
