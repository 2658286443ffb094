# Installs Tenon, moves the prefix, and uses it as an outside project would.
cmake_minimum_required(VERSION 3.25)

include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)
file(MAKE_DIRECTORY ${WORK}/links)

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/outside -B ${WORK}/build -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=Debug -Dtenon_ROOT=${moved})
run(${CMAKE_COMMAND} --build ${WORK}/build --config Debug)
run(${WORK}/build/program cpu ${WORK}/first.safetensors)
expect_output("cpu:0 holds 1 4 2 5 3 6")
expect_output("${moved}/${LIBDIR}/tenon/backends/libtenon-cpu.so")

# The project installs itself with what it needs of Tenon, and then moves.
run(${CMAKE_COMMAND} --install ${WORK}/build --config Debug --prefix ${WORK}/shipped)
set(application ${WORK}/application)
set(prefix ${WORK}/moved-again)
file(RENAME ${WORK}/shipped ${application})
file(RENAME ${moved} ${prefix})
file(REMOVE_RECURSE ${WORK}/build)

file(CREATE_LINK ${application}/bin/program ${WORK}/links/program SYMBOLIC)
run(${WORK}/links/program acme ${WORK}/second.safetensors)
expect_output("acme:0 holds 1 4 2 5 3 6")
expect_output("${application}/lib/tenon/backends/libtenon-acme.so")
expect_output("${application}/lib/tenon/backends/libtenon-cpu.so")

if(HAS_TOOLS)
  file(COPY ${application}/lib/tenon/backends/libtenon-acme.so
       DESTINATION ${prefix}/${LIBDIR}/tenon/backends)
  file(CREATE_LINK ${prefix}/bin/tenon ${WORK}/links/tenon SYMBOLIC)
  run(${WORK}/links/tenon devices)
  expect_output("cpu:0")
  expect_output("acme:0")
endif()
