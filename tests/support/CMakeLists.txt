# What tenon-conformance and the tests share.
add_library(tenon_catch STATIC catch_runner.cpp random_program.cpp)
target_compile_options(tenon_catch PRIVATE -O0) # Optimised, it is the slowest file to compile.
target_include_directories(tenon_catch PUBLIC ..)
target_compile_definitions(tenon_catch PUBLIC TENON_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_link_libraries(tenon_catch PUBLIC Catch2::Catch2 tenon::core Threads::Threads)
