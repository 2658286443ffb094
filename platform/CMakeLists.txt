# Every call to the operating system. It is static and needs only the system's libraries, so that a
# plugin can link it without the core.

if(WIN32)
  find_package(Boost 1.74 REQUIRED CONFIG)
  set(sources file.cpp folder.cpp glob.cpp library.cpp machine.cpp memory.cpp path.cpp process.cpp
              thread.cpp win32.cpp)
  if(MINGW)
    list(APPEND sources mingw_math.cpp)
  endif()
  list(TRANSFORM sources PREPEND windows/)
  set(libraries $<BUILD_INTERFACE:Boost::headers> advapi32)
else()
  set(sources file.cpp folder.cpp library.cpp memory.cpp path.cpp process.cpp thread.cpp)
  list(TRANSFORM sources PREPEND posix/)
  if(APPLE)
    list(APPEND sources macos/file.cpp macos/machine.cpp macos/process.cpp)
  else()
    list(APPEND sources linux/file.cpp linux/machine.cpp linux/memory.cpp linux/process.cpp)
  endif()
  set(libraries $<BUILD_INTERFACE:Threads::Threads> ${CMAKE_DL_LIBS})
endif()

add_library(tenon_platform STATIC library.cpp path.cpp process.cpp ${sources})
add_library(tenon::platform ALIAS tenon_platform)
# As separate objects, each user takes only what it calls.
set_target_properties(tenon_platform PROPERTIES EXPORT_NAME platform UNITY_BUILD OFF)
target_compile_features(tenon_platform PUBLIC cxx_std_20)
target_include_directories(tenon_platform PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(tenon_platform PRIVATE ${libraries})
