#include "support/catch.hpp"

int main(int argc, char** argv) { return tenon::test::run_catch(argc, argv); }
