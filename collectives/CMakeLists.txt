find_package(Boost 1.74 REQUIRED CONFIG)
find_package(fmt REQUIRED)

add_library(tenon_collectives SHARED
  agreement.cpp communicator.cpp group.cpp mpi_transport.cpp nccl_transport.cpp peers.cpp
  watchdog.cpp wire.cpp)
tenon_public_library(tenon_collectives collectives OPTIONAL)
target_link_libraries(tenon_collectives
  PUBLIC tenon::core MPI::MPI_CXX
  PRIVATE Boost::headers fmt::fmt tenon::platform)
