# Each public header compiles alone and includes only the standard library and Tenon. Those of the
# plugin SDK include nothing of the core.
cmake_minimum_required(VERSION 3.25)

file(GLOB_RECURSE headers RELATIVE ${INCLUDE} ${INCLUDE}/*)
if(NOT "tenon/tenon.hpp" IN_LIST headers)
  message(FATAL_ERROR "Tenon's headers are not in ${INCLUDE}")
endif()

# These optional parts need MPI's and DLPack's headers. Their own tests include them first.
list(REMOVE_ITEM headers tenon/collectives.hpp tenon/dlpack.hpp)

foreach(header ${headers})
  set(own tenon/)
  if(header MATCHES "^tenon/plugin/")
    set(own tenon/plugin/)
  endif()
  file(STRINGS ${INCLUDE}/${header} includes REGEX "^ *# *include")
  # Only the standard library's headers have neither a folder nor an extension.
  list(FILTER includes EXCLUDE REGEX "include (<[a-z_]+>|\"${own})")
  if(includes)
    message(SEND_ERROR "${header} may not have: ${includes}")
  endif()

  # A .h file is text that C++ and GPU kernels share, and needs its includer's definitions.
  if(header MATCHES "[.]h$")
    continue()
  endif()
  execute_process(
    COMMAND ${COMPILER} -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -Werror -I${INCLUDE}
            -include ${header} -x c++ /dev/null
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(SEND_ERROR "${header} does not compile alone")
  endif()
endforeach()
