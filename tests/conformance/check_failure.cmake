# COMMAND must end with status 1, having printed something that the expression EXPECTED matches.
execute_process(COMMAND ${COMMAND}
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
string(REGEX REPLACE "[ \n]+" " " unwrapped "${output}")
if(NOT status EQUAL 1 OR NOT unwrapped MATCHES "${EXPECTED}")
  message(FATAL_ERROR "expected status 1 and \"${EXPECTED}\", and got ${status} and:\n${output}")
endif()
