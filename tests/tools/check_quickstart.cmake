# Runs QUICKSTART with FOLDER for its temporary files, and the test plugin in PLUGINS.

file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
set(ENV{TMPDIR} ${FOLDER})
set(ENV{TENON_PLUGIN_PATH} ${PLUGINS})

function(expect expected_status pattern)
  execute_process(COMMAND ${QUICKSTART} ${ARGN}
    RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  file(GLOB left ${FOLDER}/*)
  if(NOT status EQUAL expected_status OR NOT output MATCHES "${pattern}" OR left)
    message(FATAL_ERROR "quickstart ${ARGN}: status ${status}, left [${left}], output:\n${output}")
  endif()
endfunction()

# 3.140625 is the nearest bf16 to pi.
expect(0 "device: cpu:0.*3\\.14.*bf16.*saved")
expect(0 "device: opaque:0.*3\\.14.*bf16.*saved" --device opaque)
expect(1 "device \"absent\"" --device absent)
expect(1 "absent.safetensors: cannot open" absent.safetensors)
expect(2 "usage" --device)
