cmake_minimum_required(VERSION 3.25)
project(kit LANGUAGES CXX)

find_package(tenon 0.2 REQUIRED)

tenon_add_backend(kit kit.cpp)
target_link_libraries(tenon-kit PRIVATE tenon::gpu)
tenon_embed_files(tenon-kit prelude prelude.h)
install(TARGETS tenon-kit DESTINATION lib/tenon/backends)
