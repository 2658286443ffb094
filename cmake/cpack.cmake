# What `cpack` builds: a .deb and a tarball of Tenon, and of each GPU backend. On Windows, a zip.

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(LINUX AND DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Tenon project")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/cpack_generator.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} platform)
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-${platform})
if(NOT WIN32) # One zip has all the backends, since one without its driver is only refused.
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
endif()
set(CPACK_ARCHIVE_MAIN_FILE_NAME ${CPACK_PACKAGE_FILE_NAME})

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The collectives link the core, which is in another package.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME tenon)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The libraries, the cpu backend, the commands and the headers.")

foreach(backend cuda hip opencl vulkan collectives)
  string(TOUPPER ${backend} component)
  set(CPACK_ARCHIVE_${component}_FILE_NAME tenon-${backend}-${PROJECT_VERSION}-${platform})
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "tenon (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_${component}_DESCRIPTION "The ${backend} backend.")
endforeach()
set(CPACK_DEBIAN_COLLECTIVES_DESCRIPTION "Tensors across processes, on MPI and NCCL.")
set(CPACK_DEBIAN_VULKAN_PACKAGE_RECOMMENDS libvulkan1) # It is loaded at run time.

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git(/|$)" "^${PROJECT_SOURCE_DIR}/build[^/]*/" /__pycache__/)
include(CPack)
