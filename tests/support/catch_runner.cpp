// Catch2 2 is header-only, and is compiled once, here.
#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

int tenon::test::run_catch(int argc, const char* const* argv) {
  Catch::Session session;
#if TENON_CATCH_MAJOR >= 3
  session.configData().runOrder = Catch::TestRunOrder::Declared;  // Simple checks come first.
#endif
  return session.run(argc, argv);
}
