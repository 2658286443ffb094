# cmake -P run_quietly.cmake -- COMMAND...: drops the command's output, and fails if it does.
cmake_minimum_required(VERSION 3.25)

math(EXPR last "${CMAKE_ARGC} - 1")
foreach(position RANGE 4 ${last})
  list(APPEND command "${CMAKE_ARGV${position}}")
endforeach()
execute_process(COMMAND ${command} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
