# What bench/run builds: the target tenon_bench, which is not part of the default build.

set(TENON_PEERS "" CACHE PATH "The conda environment that holds libtorch and oneDNN")

find_package(hwy REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_CXX_STANDARD 20)

add_custom_target(tenon_bench)
add_dependencies(tenon_bench tenon-cpu)
if(TARGET tenon_cli)
  add_dependencies(tenon_bench tenon_cli)
endif()
add_library(bench_exports OBJECT drivers/exports.cpp)

# Builds drivers/`name`.cpp as libbench_`name`.so. The remaining arguments are its libraries.
function(tenon_bench_driver name)
  add_library(bench_${name} MODULE drivers/${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE bench_exports Threads::Threads ${ARGN})
  add_dependencies(tenon_bench bench_${name})
endfunction()

function(tenon_bench_program name)
  add_executable(footprint_${name} footprint/${name}.cpp)
  target_link_libraries(footprint_${name} PRIVATE ${ARGN})
  add_dependencies(tenon_bench footprint_${name})
endfunction()

tenon_bench_driver(tenon tenon::core)
tenon_bench_driver(checkpoint tenon::io)
tenon_bench_driver(limit hwy::hwy)
target_compile_options(bench_limit PRIVATE -march=native)
target_compile_definitions(bench_limit PRIVATE HWY_COMPILE_ONLY_STATIC)
tenon_bench_program(tenon tenon::core)
tenon_bench_program(checkpoint tenon::io)
tenon_bench_program(first_load tenon::io)

if(TARGET tenon-opencl)
  add_executable(bench_opencl gpu_moves.cpp opencl.cpp)
  target_link_libraries(bench_opencl PRIVATE tenon::core OpenCL::OpenCL)
endif()
if(TARGET tenon_vulkan_loader)
  add_executable(bench_vulkan gpu_moves.cpp vulkan.cpp)
  target_link_libraries(bench_vulkan PRIVATE tenon::core tenon_vulkan_loader)
endif()

if(TENON_PEERS)
  # Named by file: the peers' CMake packages would bring their own fmt into this build.
  add_library(bench_peers INTERFACE)
  target_include_directories(bench_peers SYSTEM INTERFACE ${TENON_PEERS}/include)
  # They need the environment's C++ library, which may be newer than the compiler's.
  target_link_options(bench_peers INTERFACE LINKER:--allow-shlib-undefined,--disable-new-dtags)
  set(libtorch ${TENON_PEERS}/lib/libtorch_cpu.so ${TENON_PEERS}/lib/libc10.so)

  tenon_bench_driver(libtorch bench_peers ${libtorch})
  tenon_bench_driver(onednn bench_peers ${TENON_PEERS}/lib/libdnnl.so)
  tenon_bench_program(libtorch bench_peers ${libtorch})
endif()

# A prefix with llama.cpp's headers and libraries, which bench/llama names.
if(EXISTS "$ENV{TENON_LLAMA}/include/llama.h")
  set(TENON_LLAMA $ENV{TENON_LLAMA} CACHE INTERNAL "")
endif()
if(TENON_LLAMA)
  add_executable(llama_cpp llama_cpp.cpp)
  target_include_directories(llama_cpp SYSTEM PRIVATE ${TENON_LLAMA}/include)
  target_link_libraries(llama_cpp PRIVATE ${TENON_LLAMA}/lib/libllama.so)
  # `llama_decode` is the call that old and new versions share.
  target_compile_options(llama_cpp PRIVATE -Wno-deprecated-declarations)
endif()

if(TARGET tenon::collectives)
  find_package(fmt REQUIRED)
  add_executable(bench_collectives collectives.cpp)
  target_link_libraries(bench_collectives PRIVATE tenon::collectives fmt::fmt)
endif()
