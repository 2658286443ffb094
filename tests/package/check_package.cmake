# Installs Tenon, moves the prefix, and uses it as an outside project would.
cmake_minimum_required(VERSION 3.25)

foreach(variable DESTDIR LD_LIBRARY_PATH TENON_PLUGIN_PATH)
  unset(ENV{${variable}})
endforeach()

# Runs a command in the root folder, and leaves what it printed in `output`.
function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY /
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGN}\nended with: ${status}\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect_output text)
  string(FIND "${output}" "${text}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "expected \"${text}\" in:\n${output}")
  endif()
endfunction()

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK}/links)
file(REAL_PATH ${WORK} WORK)

# Naming the component keeps the manifest of a real installation from being overwritten.
run(${CMAKE_COMMAND} --install ${TENON_BUILD} --config ${CONFIG} --component Unspecified
    --prefix ${WORK}/installed)
set(moved "${WORK}/moved prefix")
file(RENAME ${WORK}/installed ${moved})

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/outside -B ${WORK}/build -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=Debug -DCMAKE_INSTALL_LIBDIR=${LIBDIR}
    -Dtenon_ROOT=${moved})
run(${CMAKE_COMMAND} --build ${WORK}/build --config Debug)
run(${WORK}/build/program cpu ${WORK}/first.safetensors)
expect_output("cpu:0 holds 1 4 2 5 3 6")
expect_output("${moved}/${LIBDIR}/tenon/backends/libtenon-cpu.so")

# The project installs itself beside Tenon, and the two move together.
run(${CMAKE_COMMAND} --install ${WORK}/build --config Debug --prefix ${moved})
set(prefix ${WORK}/moved-again)
file(RENAME ${moved} ${prefix})
file(REMOVE_RECURSE ${WORK}/build)

file(CREATE_LINK ${prefix}/bin/program ${WORK}/links/program SYMBOLIC)
run(${WORK}/links/program acme ${WORK}/second.safetensors)
expect_output("acme:0 holds 1 4 2 5 3 6")
expect_output("${prefix}/${LIBDIR}/tenon/backends/libtenon-acme.so")
expect_output("${prefix}/${LIBDIR}/tenon/backends/libtenon-cpu.so")

if(HAS_TOOLS)
  file(CREATE_LINK ${prefix}/bin/tenon ${WORK}/links/tenon SYMBOLIC)
  run(${WORK}/links/tenon devices)
  expect_output("cpu:0")
  expect_output("acme:0")
endif()
