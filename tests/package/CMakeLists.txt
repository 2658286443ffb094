function(add_package_test name script)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND}
    -DTENON_BUILD=${PROJECT_BINARY_DIR}
    -DCONFIG=$<CONFIG>
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}
    -DGENERATOR=${CMAKE_GENERATOR}
    -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
    ${ARGN} -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endfunction()

# A sanitized library cannot be linked by an ordinary outside project.
if(NOT TENON_SANITIZE)
  add_package_test(package check_package.cmake -DHAS_TOOLS=${TENON_BUILD_TOOLS})
  add_package_test(package.readme check_readme.cmake)

  foreach(runtime usual old_abi libcxx)
    add_package_test(package.example.${runtime} check_backend.cmake
      -DSOURCE=backend -DNAME=example -DRUNTIME=${runtime} -DREADELF=${CMAKE_READELF})
  endforeach()
  set_tests_properties(package.example.libcxx PROPERTIES SKIP_REGULAR_EXPRESSION "^-- Skipped: ")
  add_package_test(package.queued check_backend.cmake
    -DSOURCE=queued_backend -DNAME=queued -DRUNTIME=usual)
  add_package_test(package.kit check_backend.cmake
    -DSOURCE=kernel_backend -DNAME=kit -DRUNTIME=usual -DOPTIONS=--strict)
  if(TARGET tenon_collectives)
    add_package_test(package.collectives check_collectives.cmake -DMPIEXEC=${MPIEXEC_EXECUTABLE})
    set_tests_properties(package.collectives PROPERTIES ENVIRONMENT "${mpi_environment}")
  endif()
endif()

# Never built here: it gives clang-tidy and editors the commands for the outside project's files.
add_library(package_sources OBJECT EXCLUDE_FROM_ALL outside/acme.cpp outside/program.cpp)
target_link_libraries(package_sources PRIVATE tenon::core)
set_target_properties(package_sources PROPERTIES UNITY_BUILD OFF) # Two of them have a `main`.
if(TARGET tenon_collectives)
  target_sources(package_sources PRIVATE ranks/program.cpp)
  target_link_libraries(package_sources PRIVATE tenon::collectives)
endif()
add_library(kit_sources OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/kernel_backend/kit.cpp)
target_link_libraries(kit_sources PRIVATE tenon::gpu)
tenon_embed_files(kit_sources prelude ${PROJECT_SOURCE_DIR}/examples/kernel_backend/prelude.h)
