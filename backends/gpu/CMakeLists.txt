# What GPU backends share: kernel sources, launch planning and the caches. It calls no GPU API.

find_package(Boost 1.74 REQUIRED CONFIG)

# Lets `target` include each of the files, as the string literal "embedded/NAME.inc".
function(tenon_embed_text target)
  foreach(file ${ARGN})
    cmake_path(GET file FILENAME name)
    file(READ ${file} text)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_library(tenon_gpu STATIC disk_cache.cpp kernel_cache.cpp piece.cpp planner.cpp process.cpp
            source.cpp transfer.cpp)
target_include_directories(tenon_gpu PUBLIC ..)
target_link_libraries(tenon_gpu PUBLIC tenon::plugin PRIVATE Boost::headers Threads::Threads)
tenon_embed_text(tenon_gpu
  ${PROJECT_SOURCE_DIR}/include/tenon/plugin/number_rules.h
  kernels/arguments.h
  kernels/convert.h
  kernels/copy.c
  kernels/divisor.h
  kernels/dtypes.h
  kernels/fill.c
  kernels/hardware.h
  kernels/indexing.h
  kernels/ordinary.h
  kernels/packet.h
  kernels/transpose.c
  kernels/variant.h)

target_sources(tenon_gpu PRIVATE
  compute/elementwise.cpp
  compute/generate.cpp
  compute/index.cpp
  compute/launcher.cpp
  compute/matmul.cpp
  compute/nest.cpp
  compute/programs.cpp
  compute/reduce.cpp
  compute/rows.cpp
  compute/top.cpp)
file(GLOB op_kernels CONFIGURE_DEPENDS kernels/ops/*)
tenon_embed_text(tenon_gpu ${op_kernels})
