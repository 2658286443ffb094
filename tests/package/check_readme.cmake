# Builds the README's program with the README's CMakeLists.txt, against an installed Tenon. It must
# print what the README says.
cmake_minimum_required(VERSION 3.25)

include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/../docs/listings.cmake)

foreach(language cpp cmake text)
  read_listings(${CMAKE_CURRENT_LIST_DIR}/../../README.md ${language} ${language})
  if(NOT ${language}_count EQUAL 1)
    message(FATAL_ERROR "the README has ${${language}_count} blocks of ${language}, not 1")
  endif()
endforeach()
file(WRITE ${WORK}/source/hello.cpp "${cpp_0}")
file(WRITE ${WORK}/source/CMakeLists.txt "${cmake_0}")

run(${CMAKE_COMMAND} -S ${WORK}/source -B ${WORK}/build -G ${GENERATOR} -Dtenon_ROOT=${moved}
    -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$<1:${WORK}>)
run(${CMAKE_COMMAND} --build ${WORK}/build)
run(${WORK}/hello cpu)
expect_output("${text_0}")
