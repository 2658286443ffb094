# Unpacks the Windows zip in a folder with a Unicode name, and uses it as its users would.
cmake_minimum_required(VERSION 3.25)

# Runs a command in WORK. It must succeed, and print what `expected` matches.
function(expect expected)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} ENCODING UTF-8
    RESULTS_VARIABLE statuses OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT statuses MATCHES "^0(;0)*$" OR NOT output MATCHES "${expected}")
    message(FATAL_ERROR "${ARGN} ended with ${statuses}, and should print ${expected}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK})
expect("" ${CMAKE_CPACK_COMMAND} --config ${TENON_BUILD}/CPackConfig.cmake)
file(GLOB zip ${TENON_BUILD}/packages/*.zip)
file(ARCHIVE_EXTRACT INPUT ${zip} DESTINATION ${WORK})
file(GLOB unpacked ${WORK}/tenon-*)

# An outside backend, built against it.
expect("" ${CMAKE_COMMAND} -S ${unpacked}/share/tenon/examples/backend -B example -G ${GENERATOR}
  -DCMAKE_TOOLCHAIN_FILE=${TOOLCHAIN} -DCMAKE_CXX_COMPILER=${COMPILER}
  -Dtenon_DIR=${unpacked}/lib/cmake/tenon -DCMAKE_BUILD_TYPE=Release)
expect("" ${CMAKE_COMMAND} --build example)
file(COPY ${WORK}/example/libtenon-example.dll DESTINATION ${WORK}/驱动)
file(COPY ${WORK}/example/libtenon-example.dll DESTINATION ${WORK})

file(RENAME ${unpacked} "${WORK}/día 😀")
set(tenon ${EMULATOR} "${WORK}/día 😀/bin/tenon.exe")
if(NOT EMULATOR)
  set(ENV{PATH} "$ENV{SystemRoot}/System32") # Without the compiler's DLLs.
endif()

# Neither the working directory nor an empty entry is searched.
set(ENV{TENON_PLUGIN_PATH} ";")
expect("cpu:0" ${tenon} devices)
if(output MATCHES "example")
  message(FATAL_ERROR "A plugin was taken from the working directory:\n${output}")
endif()

set(ENV{TENON_PLUGIN_PATH} "C:\\absent;;驱动")
expect("example:0" ${tenon} devices)
expect("All tests passed" ${EMULATOR} "${WORK}/día 😀/bin/tenon-conformance.exe" --device example --quick)

file(WRITE ${WORK}/驱动/libtenon-text.dll "This is no library.")
expect("text.*(not a shared library|cut short).*" ${tenon} devices)
unset(ENV{TENON_PLUGIN_PATH})

expect("" ${EMULATOR} ${WRITER} 模型.safetensors)
expect("größe.npz" ${tenon} convert 模型.safetensors größe.npz)
expect("weight_β" ${tenon} inspect größe.npz)

# The commands of a pipeline run at once. These must take turns, and leave one checkpoint.
# None may print, since the next may have ended and closed the pipe.
set(convert ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/run_quietly.cmake --
            ${tenon} convert 模型.safetensors race/ --max-shard-size 1)
expect("" ${convert} COMMAND ${convert} COMMAND ${convert} COMMAND ${convert})
expect("weight_β" ${tenon} inspect race)
file(GLOB files ${WORK}/race/*)
list(LENGTH files count)
if(NOT count EQUAL 3)
  message(FATAL_ERROR "Two shards and an index should be left, and there are: ${files}")
endif()

set(ENV{TENON_PROFILE} 轨迹.json)
expect("saved as bf16" ${EMULATOR} ${QUICKSTART})
if(NOT EXISTS ${WORK}/轨迹.json)
  message(FATAL_ERROR "No trace was written at the exit")
endif()
