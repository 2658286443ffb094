cmake_minimum_required(VERSION 3.25)
project(queued LANGUAGES CXX)

find_package(tenon 0.2 REQUIRED)
find_package(Threads REQUIRED)

tenon_add_backend(queued queued.cpp)
target_link_libraries(tenon-queued PRIVATE Threads::Threads)
install(TARGETS tenon-queued DESTINATION lib/tenon/backends)
