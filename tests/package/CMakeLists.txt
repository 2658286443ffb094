# A sanitized library cannot be linked by an ordinary outside project.
if(NOT TENON_SANITIZE)
  add_test(NAME package COMMAND ${CMAKE_COMMAND}
    -DTENON_BUILD=${PROJECT_BINARY_DIR}
    -DCONFIG=$<CONFIG>
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
    -DGENERATOR=${CMAKE_GENERATOR}
    -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
    -DHAS_TOOLS=${TENON_BUILD_TOOLS}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_package.cmake)
endif()

# Never built here: it gives clang-tidy and editors the commands for the outside project's files.
add_library(package_sources OBJECT EXCLUDE_FROM_ALL outside/acme.cpp outside/program.cpp)
target_link_libraries(package_sources PRIVATE tenon::core)
