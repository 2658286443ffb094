# LIBRARIES export only what is in namespace tenon. PLUGINS export only their entry, and neither
# link nor call the core. No run path of INSTALLED has an empty entry.
cmake_minimum_required(VERSION 3.25)

set(ENV{LC_ALL} C)

# Sets `lines` to what a command prints, which must be something.
function(read_lines)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "[][;]" " " output "${output}") # These would split or join list items.
  string(REGEX MATCHALL "[^\n]+" lines "${output}")
  if(NOT lines)
    message(FATAL_ERROR "no output from: ${ARGN}")
  endif()
  set(lines "${lines}" PARENT_SCOPE)
endfunction()

function(expect_no_lines complaint)
  if(lines)
    list(JOIN lines "\n  " text)
    message(SEND_ERROR "${complaint}:\n  ${text}")
  endif()
endfunction()

foreach(library ${LIBRARIES})
  read_lines(${NM} --dynamic --defined-only --demangle ${library})
  list(FILTER lines EXCLUDE REGEX "^[0-9a-f]+ . ((typeinfo|typeinfo name|vtable) for )?tenon::")
  expect_no_lines("${library} exports foreign symbols")
endforeach()

foreach(plugin ${PLUGINS})
  read_lines(${NM} --dynamic --defined-only ${plugin})
  list(FILTER lines EXCLUDE REGEX " T tenon_plugin_entry$")
  expect_no_lines("${plugin} exports more than its entry")

  read_lines(${NM} --dynamic --undefined-only --demangle ${plugin})
  list(FILTER lines INCLUDE REGEX "tenon::")
  expect_no_lines("${plugin} calls the core")

  read_lines(${READELF} --dynamic ${plugin})
  list(FILTER lines INCLUDE REGEX "NEEDED.*libtenon")
  expect_no_lines("${plugin} links the core")
endforeach()

foreach(binary ${INSTALLED})
  read_lines(${READELF} --dynamic ${binary})
  list(FILTER lines INCLUDE REGEX "path:  (:|.*::|.*: $)")
  expect_no_lines("${binary} looks for libraries in the working directory")
endforeach()
