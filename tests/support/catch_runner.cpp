// Catch2 2 is header-only, and is compiled once, here.
#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

int tenon::test::run_catch(int argc, const char* const* argv) {
  return Catch::Session().run(argc, argv);
}
