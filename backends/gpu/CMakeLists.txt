# What GPU backends share: kernel sources, launch planning and the caches. It calls no GPU API.

find_package(Boost 1.74 REQUIRED CONFIG)

# Lets `target` include "embedded/NAME.inc", which is a list of `{"file name", "text"},`.
function(tenon_embed_files target name)
  foreach(file ${ARGN})
    cmake_path(GET file FILENAME file_name)
    file(READ ${file} text)
    string(APPEND list "{\"${file_name}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "@list@" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
add_library(tenon_gpu STATIC disk_cache.cpp iteration_space.cpp kernel_cache.cpp launcher.cpp
            pending_work.cpp process.cpp source.cpp ${families})
target_include_directories(tenon_gpu PUBLIC ..)
target_link_libraries(tenon_gpu PUBLIC tenon::plugin tenon::platform PRIVATE Boost::headers Threads::Threads)

file(GLOB kernels CONFIGURE_DEPENDS kernels/* ${PROJECT_SOURCE_DIR}/include/tenon/plugin/*.h)
tenon_embed_files(tenon_gpu kernels ${kernels})
