# Read by find_package(tenon). Only the component `collectives` has a dependency to find.
include(${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon_add_backend.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon_embed_files.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon_install_application.cmake)

if("collectives" IN_LIST tenon_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_dependency(MPI 3 COMPONENTS CXX)
  include(${CMAKE_CURRENT_LIST_DIR}/tenon-collectives.cmake OPTIONAL
          RESULT_VARIABLE tenon_collectives_FOUND)
  if(NOT tenon_collectives_FOUND AND tenon_FIND_REQUIRED_collectives)
    set(tenon_FOUND FALSE)
    set(tenon_NOT_FOUND_MESSAGE "This Tenon was built or installed without tenon::collectives")
  endif()
endif()
