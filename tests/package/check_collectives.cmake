# Asks an installed Tenon for the component `collectives`: while it is absent, without MPI, and then
# for a program that ships itself and runs on two ranks.
cmake_minimum_required(VERSION 3.25)

include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)

set(configure ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/ranks -B ${WORK}/build -G ${GENERATOR}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=Debug -Dtenon_ROOT=${moved})

function(expect_absent reason)
  execute_process(COMMAND ${configure} -DNEEDS=COMPONENTS ${ARGN} OUTPUT_QUIET ERROR_VARIABLE output)
  expect_output(${reason})
  run(${configure} -DNEEDS=OPTIONAL_COMPONENTS ${ARGN})
  expect_output("Going on without collectives")
endfunction()

expect_absent("installed without tenon::collectives")
run(${CMAKE_COMMAND} --install ${TENON_BUILD} --config ${CONFIG} --component collectives
    --prefix ${moved})
expect_absent("needs MPI" -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON)

run(${configure} -DNEEDS=COMPONENTS -DCMAKE_DISABLE_FIND_PACKAGE_MPI=OFF)
run(${CMAKE_COMMAND} --build ${WORK}/build --config Debug)
run(${CMAKE_COMMAND} --install ${WORK}/build --config Debug --prefix ${WORK}/shipped)
file(REMOVE_RECURSE ${moved})
run(${MPIEXEC} -n 2 ${WORK}/shipped/bin/program)
expect_output("the sum is 41")
