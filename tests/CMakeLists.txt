find_package(Catch2 REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(support)
add_subdirectory(conformance)
if(NOT TENON_BUILD_TESTS)
  return()
endif()

add_library(tenon_test_main STATIC support/folder.cpp support/main.cpp)
target_link_libraries(tenon_test_main PUBLIC tenon_catch tenon::platform)

if(WIN32)
  set(excluded_cases ~[.]~[posix]) # Those need symbolic links or modes.
  if(CMAKE_CROSSCOMPILING)
    string(APPEND excluded_cases ~[in_use]) # Wine cannot replace a file that is open.
  endif()
endif()

# Builds the Catch2 program test_`name` from the remaining arguments, and has CTest run it.
function(tenon_add_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE tenon_test_main)
  # Optimising a test takes longer than it saves.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} ${excluded_cases})
endfunction()

# Has CTest run the suite on the first device of the plugin tenon-`name`, with any more arguments.
function(tenon_check_backend name)
  add_test(NAME conformance.${name}
           COMMAND tenon-conformance --device ${name} --plugin $<TARGET_FILE:tenon-${name}> ${ARGN})
endfunction()

# Leaves the test `name` to scripts/test-slow. CTest starts those of the most `seconds` first.
function(tenon_slow_test name seconds)
  set_property(TEST ${name} APPEND PROPERTY LABELS slow)
  set_property(TEST ${name} PROPERTY COST ${seconds})
endfunction()

# Open MPI in any container, on any count of cores, through shared memory alone.
set(mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1
  OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1 TENON_NUM_THREADS=1)

add_subdirectory(backends)
add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(platform)
add_subdirectory(streams)
add_subdirectory(tutorial)

# The rest fork, set limits, read ELF files or run a shell.
if(NOT LINUX)
  return()
endif()

add_library(watched_heap OBJECT support/heap.cpp)
target_include_directories(watched_heap PUBLIC .)
target_compile_features(watched_heap PRIVATE cxx_std_20)

add_subdirectory(abi)
add_subdirectory(cpu)
add_subdirectory(stress)
add_subdirectory(plugins)
add_subdirectory(docs)
add_subdirectory(fuzz)
add_subdirectory(tools)
add_subdirectory(package)
if(TENON_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TARGET tenon_gpu)
  add_subdirectory(gpu)
endif()
foreach(backend cuda hip opencl vulkan)
  if(TARGET tenon-${backend})
    add_subdirectory(${backend})
  endif()
endforeach()
add_subdirectory(collectives)
if(TARGET tenon_dlpack)
  add_subdirectory(dlpack)
endif()
if(TARGET tenon_python)
  add_subdirectory(python)
endif()
