# Read by find_package(tenon). Tenon's dependencies are private, so there are none to find.
include(${CMAKE_CURRENT_LIST_DIR}/tenon-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon_add_backend.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/tenon_install_application.cmake)
