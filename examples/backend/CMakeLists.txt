cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES CXX)

find_package(tenon 0.2 REQUIRED)

tenon_add_backend(example example.cpp)
install(TARGETS tenon-example DESTINATION lib/tenon/backends)
