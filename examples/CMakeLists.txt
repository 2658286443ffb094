add_executable(quickstart quickstart.cpp)
target_link_libraries(quickstart PRIVATE tenon::io)

set(MPI_CXX_SKIP_MPICXX ON)
if(NOT TENON_SANITIZE AND NOT CMAKE_CROSSCOMPILING) # Open MPI leaks, by a sanitizer's rules.
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(MPI_FOUND)
  add_executable(mpi_layer mpi_layer.cpp)
  target_link_libraries(mpi_layer PRIVATE tenon::io MPI::MPI_CXX)
endif()
