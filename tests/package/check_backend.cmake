# Builds the installed example SOURCE against an installed Tenon, on the C++ runtime RUNTIME, and runs
# the installed tenon-conformance on its device NAME, with any OPTIONS.
cmake_minimum_required(VERSION 3.25)

set(flags "")
if(RUNTIME STREQUAL old_abi)
  set(flags -D_GLIBCXX_USE_CXX11_ABI=0)
elseif(RUNTIME STREQUAL libcxx)
  set(COMPILER clang++)
  set(flags -stdlib=libc++)
  execute_process(COMMAND ${COMPILER} ${flags} -x c++ -include cstddef -fsyntax-only /dev/null
    RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(reason "clang++ with libc++ is not installed")
    if(DEFINED ENV{TENON_REQUIRE_LIBCXX})
      message(FATAL_ERROR ${reason})
    endif()
    message(STATUS "Skipped: ${reason}")
    return()
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)

run(${CMAKE_COMMAND} -S ${moved}/share/tenon/examples/${SOURCE} -B ${WORK}/build -G ${GENERATOR} -Dtenon_ROOT=${moved}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_CXX_FLAGS=${flags} -DCMAKE_BUILD_TYPE=Release)
run(${CMAKE_COMMAND} --build ${WORK}/build --config Release)
run(${CMAKE_COMMAND} --install ${WORK}/build --config Release --prefix ${WORK}/vendor)
set(plugin ${WORK}/vendor/lib/tenon/backends/libtenon-${NAME}.so)

# The plugin really is on another runtime: it needs no std::string of this one, or none of it.
set(absent_old_abi "__cxx11")
set(absent_libcxx "libstdc\\+\\+|libc\\+\\+")
if(DEFINED absent_${RUNTIME})
  run(${READELF} --wide --dynamic --dyn-syms ${plugin})
  if(output MATCHES "${absent_${RUNTIME}}")
    message(FATAL_ERROR "${plugin} depends on ${CMAKE_MATCH_0}:\n${output}")
  endif()
endif()

set(suite ${moved}/bin/tenon-conformance --device ${NAME} --plugin ${plugin})
set(ENV{TENON_CACHE_DIR} ${WORK}/cache)
run(${suite} --quick ${OPTIONS})
expect_output("All tests passed")

# An exception that is thrown inside the plugin comes out as a status and its words.
run(${suite} --success "an impossible allocation*")
string(REGEX REPLACE "[ \n]+" " " output "${output}")
expect_output("the device has only 8 GiB")
