# Runs two ranks of PROGRAM in FOLDER, each on its own device of the test plugin in PLUGINS.
cmake_minimum_required(VERSION 3.25)

if(NOT PROGRAM OR NOT MPIEXEC)
  set(reason "Open MPI was not found")
  if(DEFINED ENV{TENON_REQUIRE_MPI})
    message(FATAL_ERROR ${reason})
  endif()
  message(STATUS "Skipped: ${reason}")
  return()
endif()

file(REMOVE_RECURSE ${FOLDER})
file(MAKE_DIRECTORY ${FOLDER})
set(ENV{TENON_PLUGIN_PATH} ${PLUGINS})
# In any container, on any count of cores, through shared memory alone.
set(ENV{OMPI_ALLOW_RUN_AS_ROOT} 1)
set(ENV{OMPI_ALLOW_RUN_AS_ROOT_CONFIRM} 1)
set(ENV{OMPI_MCA_rmaps_base_oversubscribe} 1)
set(ENV{PRTE_MCA_rmaps_default_mapping_policy} :oversubscribe)
set(ENV{OMPI_MCA_plm} isolated)
set(ENV{OMPI_MCA_pml} ob1)
set(ENV{OMPI_MCA_btl} self,vader)

execute_process(COMMAND ${MPIEXEC} -n 2 ${PROGRAM} ${FOLDER}/layer.safetensors weight opaque
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output TIMEOUT 120)
foreach(line "rank 0 holds .64, 50. on opaque:0" "rank 1 holds .64, 51. on opaque:1"
             "the all-reduce matches one process")
  if(NOT status EQUAL 0 OR NOT output MATCHES "${line}")
    message(FATAL_ERROR "status ${status}, and expected \"${line}\" in:\n${output}")
  endif()
endforeach()
