# Every call to the operating system. It is static and needs only the system's libraries, so that a
# plugin can link it without the core.

find_package(Threads REQUIRED)

add_library(tenon_platform STATIC library.cpp posix/library.cpp)
add_library(tenon::platform ALIAS tenon_platform)
set_target_properties(tenon_platform PROPERTIES EXPORT_NAME platform)
target_compile_features(tenon_platform PUBLIC cxx_std_20)
target_include_directories(tenon_platform PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(tenon_platform PRIVATE $<BUILD_INTERFACE:Threads::Threads> ${CMAKE_DL_LIBS})
