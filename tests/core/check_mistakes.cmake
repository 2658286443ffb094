# The compiler, with its default warnings, objects to exactly the marked lines of SOURCE.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -I${INCLUDE} -x c++ ${SOURCE}
                ERROR_VARIABLE output)
file(STRINGS ${SOURCE} lines)
set(number 0)
foreach(line IN LISTS lines)
  math(EXPR number "${number} + 1")
  if(output MATCHES "mistakes.txt:${number}:[0-9]+: (error|warning)")
    if(NOT line MATCHES "// refused$")
      message(SEND_ERROR "Line ${number} is right, and the compiler objects:\n${output}")
    endif()
  elseif(line MATCHES "// refused$")
    message(SEND_ERROR "This compiles quietly: ${line}")
  endif()
endforeach()
