# Installs Tenon in a fresh folder WORK, and moves the prefix to `moved`.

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
file(MAKE_DIRECTORY ${WORK})
file(REAL_PATH ${WORK} WORK)

# Naming the component keeps the manifest of a real installation from being overwritten.
run(${CMAKE_COMMAND} --install ${TENON_BUILD} --config ${CONFIG} --component main
    --prefix ${WORK}/installed)
set(moved "${WORK}/moved prefix")
file(RENAME ${WORK}/installed ${moved})
