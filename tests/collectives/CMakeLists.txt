if(NOT TARGET tenon_collectives)
  if(DEFINED ENV{TENON_REQUIRE_MPI} AND NOT TENON_SANITIZE)
    message(FATAL_ERROR "Open MPI was not found")
  endif()
  return()
endif()

add_executable(test_collectives main.cpp test_errors.cpp test_faults.cpp test_values.cpp)
target_link_libraries(test_collectives PRIVATE
  simulated_rig stress_jobs watched_heap tenon::collectives)
target_compile_options(test_collectives PRIVATE -O0)
add_dependencies(test_collectives tenon-cpu tenon-opaque)

# Runs the cases in the remaining arguments. Rank r takes item r of `devices`, which has commas.
function(tenon_check_collectives name devices route)
  string(REPLACE , ";" ranks ${devices})
  list(LENGTH ranks count)
  add_test(NAME collectives.${name}
           COMMAND ${MPIEXEC_EXECUTABLE} -n ${count} $<TARGET_FILE:test_collectives> ${ARGN})
  set_tests_properties(collectives.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "${mpi_environment};DEVICES=${devices};ROUTE=${route};TENON_PLUGIN_PATH=$<TARGET_FILE_DIR:tenon-opaque>")
endfunction()

tenon_check_collectives(alone cpu mpi [values],[faults])
tenon_check_collectives(cpu cpu,cpu mpi)
tenon_check_collectives(mixed opaque:0,cpu,opaque:1 mpi)
tenon_check_collectives(dying cpu,cpu mpi [dying])
set_tests_properties(collectives.dying PROPERTIES
  PASS_REGULAR_EXPRESSION "rank 1 .*exited on signal 9" TIMEOUT 60)

if(TARGET cuda_double)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(NCCL_INCLUDE_DIR)
  tenon_add_double(nccl 2 nccl_double.cpp)
  target_include_directories(nccl_double SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_include_directories(nccl_double PRIVATE ..)
  target_link_libraries(nccl_double PRIVATE cuda_double tenon::core MPI::MPI_CXX)
  add_dependencies(test_collectives nccl_double)

  function(tenon_check_nccl name devices route variable)
    tenon_check_collectives(${name} ${devices} ${route} ${ARGN})
    set_property(TEST collectives.${name} APPEND PROPERTY ENVIRONMENT ${variable}
      TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cuda/cache
      LD_LIBRARY_PATH=$<TARGET_FILE_DIR:nccl_double>:$<TARGET_FILE_DIR:cuda_double>:$<TARGET_FILE_DIR:nvrtc_double>)
  endfunction()
  tenon_check_nccl(nccl cuda:0,cuda:1 nccl "" ~[.],[queued])
  tenon_check_nccl(nccl.quits cuda:0,cuda:1 nccl "" [quits])
  set_tests_properties(collectives.nccl.quits PROPERTIES
    PASS_REGULAR_EXPRESSION "rank 1 gives up" TIMEOUT 60)
  tenon_check_nccl(nccl.network cuda:0,cuda:1 nccl NCCL_DOUBLE_HANGS=1 [network])
  tenon_check_nccl(nccl.nonblocking cuda:0,cuda:1 nccl NCCL_COMM_BLOCKING=0 [route],scalars*)
  tenon_check_nccl(nccl.one_card cuda:0,cuda:0 mpi "" [route])
  tenon_check_nccl(nccl.one_cpu cuda:0,cpu mpi "" [route])
  tenon_check_nccl(nccl.versions cuda:0,cuda:1 mpi NCCL_DOUBLE_NEWER_ON=1 [route])
  tenon_check_nccl(nccl.failure cuda:0,cuda:1 mpi NCCL_DOUBLE_FAILS_ON=1 [route])
endif()
