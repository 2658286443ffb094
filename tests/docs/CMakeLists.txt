# Compiles each C++ listing of docs/ as the body of a function. The tutorial's are parts of the
# examples, and tests/package builds the README's.

include(listings.cmake)

add_library(docs_listings OBJECT)
target_link_libraries(docs_listings PRIVATE tenon::io)
target_include_directories(docs_listings PRIVATE .)
target_compile_options(docs_listings PRIVATE -O0 -Wno-shadow -Wno-unused)
set_target_properties(docs_listings PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(FILTER pages EXCLUDE REGEX "/writing-a-backend[.]md$")

# `page` is compiled only if `target` is built, and then with `library`.
macro(page_needs page target library)
  if(TARGET ${target})
    target_link_libraries(docs_listings PRIVATE ${library})
    target_compile_definitions(docs_listings PRIVATE WITH_${page})
  else()
    string(REPLACE _ - file ${page})
    list(FILTER pages EXCLUDE REGEX "/${file}[.]md$")
  endif()
endmacro()
page_needs(collectives tenon_collectives tenon::collectives)
page_needs(cuda tenon-cuda CUDA::toolkit)
page_needs(dlpack tenon_dlpack tenon_dlpack)
page_needs(gpu_kernels tenon_gpu tenon_gpu)
page_needs(opencl tenon-opencl OpenCL::OpenCL)

set(text "#include \"context.hpp\"\n")
foreach(page IN LISTS pages)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  cmake_path(GET page STEM name)
  string(MAKE_C_IDENTIFIER ${name} name)
  read_listings(${page} cpp listing)
  while(listing_count GREATER 0)
    math(EXPR listing_count "${listing_count} - 1")
    string(REGEX REPLACE "#include[^\n]*" "" body "${listing_${listing_count}}")
    string(APPEND text "namespace docs::${name} { void listing_${listing_count}() {\n${body}} }\n")
  endwhile()
endforeach()
file(CONFIGURE OUTPUT listings.cpp CONTENT "@text@" @ONLY)
target_sources(docs_listings PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/listings.cpp)
