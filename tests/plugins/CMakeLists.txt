# Toy plugins, in a folder that the core does not search.

set(toys ${CMAKE_CURRENT_BINARY_DIR}/toys)

add_library(toy STATIC toys/toy.cpp)
target_include_directories(toy PUBLIC .)
target_link_libraries(toy PUBLIC tenon::plugin Threads::Threads)

add_custom_target(toy_plugins)

# add_toy(NAME [KEY=VALUE...]), with the keys of toys/entry.cpp.
function(add_toy name)
  set(NAME ${name})
  set(KIND accelerator)
  set(FLAW none)
  set(MAJOR_AHEAD 0)
  set(MINOR_AHEAD 0)
  foreach(setting ${ARGN})
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()
  tenon_add_backend(${name} toys/entry.cpp)
  target_link_libraries(tenon-${name} PRIVATE toy)
  target_compile_definitions(tenon-${name} PRIVATE TOY_NAME="${NAME}" TOY_KIND=${KIND}
    TOY_FLAW=${FLAW} TOY_MAJOR_AHEAD=${MAJOR_AHEAD} TOY_MINOR_AHEAD=${MINOR_AHEAD})
  set_target_properties(tenon-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY $<1:${toys}> # The same for every configuration.
    EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(toy_plugins tenon-${name})
endfunction()

add_toy(foo)
add_toy(bar)
add_toy(graphics KIND=gpu)
add_toy(a_opencl KIND=gpu NAME=opencl)
add_toy(b_vulkan KIND=gpu NAME=vulkan)
add_toy(emulator KIND=cpu)
add_toy(future MAJOR_AHEAD=1)
add_toy(newer MINOR_AHEAD=1)
add_toy(throwing FLAW=throws_while_registering)
add_toy(idle FLAW=registers_nothing)
add_toy(driverless KIND=gpu FLAW=no_driver)
add_toy(empty KIND=gpu FLAW=no_devices)
add_toy(busy FLAW=first_device_is_busy)
add_toy(needy)
# clang-tidy reads a file once for each of its commands, and one is enough.
set_target_properties(tenon-foo PROPERTIES EXPORT_COMPILE_COMMANDS "${CMAKE_EXPORT_COMPILE_COMMANDS}")

# With no run path, the loader cannot find the library that this plugin needs.
add_library(toy_vendor SHARED toys/vendor.cpp)
set_target_properties(toy_vendor PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${toys}>)
target_link_libraries(tenon-needy PRIVATE toy_vendor)
target_link_options(tenon-needy PRIVATE LINKER:--no-as-needed)
set_target_properties(tenon-needy PROPERTIES SKIP_BUILD_RPATH ON)

# A process has one registry and one thread pool, so each case runs the probe afresh.

add_executable(plugin_probe probe/main.cpp probe/scenarios.cpp)
target_link_libraries(plugin_probe PRIVATE tenon::core toy)

tenon_add_test(plugins sandbox.cpp test_process.cpp test_registry.cpp)
target_compile_definitions(test_plugins PRIVATE
  PROBE="$<TARGET_FILE:plugin_probe>" TOYS="${toys}" CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>")
if(TENON_SANITIZE)
  target_compile_definitions(test_plugins PRIVATE SANITIZED)
endif()
add_dependencies(test_plugins tenon-cpu plugin_probe toy_plugins)
# With no OpenCL or Vulkan driver in that folder and no visible GPU, "auto" chooses among the
# toys alone.
set_tests_properties(plugins PROPERTIES
  ENVIRONMENT "OCL_ICD_VENDORS=${toys};VK_ICD_FILENAMES=${toys}/none.json;CUDA_VISIBLE_DEVICES=-1;HIP_VISIBLE_DEVICES=-1")

# Sanitizers add symbols of their own, and change nothing about the headers.
if(NOT TENON_SANITIZE)
  if(fmt_DIR MATCHES "^/usr/" AND CMAKE_INSTALL_LIBDIR STREQUAL lib AND NOT CMAKE_CONFIGURATION_TYPES)
    set(installed $<TARGET_FILE:tenon_core> $<TARGET_FILE:tenon_io> $<TARGET_FILE:tenon-cpu>
      $<$<BOOL:${TENON_BUILD_TOOLS}>:$<TARGET_FILE:tenon_cli>>)
  endif()
  add_test(NAME exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
    "-DLIBRARIES=$<TARGET_FILE:tenon_core>;$<TARGET_FILE:tenon_io>"
    "-DPLUGINS=$<TARGET_FILE:tenon-cpu>;$<TARGET_FILE:tenon-foo>" "-DINSTALLED=${installed}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
  add_test(NAME headers COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DINCLUDE=${PROJECT_SOURCE_DIR}/include -P ${CMAKE_CURRENT_SOURCE_DIR}/check_headers.cmake)
endif()
