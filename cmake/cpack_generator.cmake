# Read by cpack for each generator.

# The tarballs unpack into one folder. A .deb must have no such folder.
if(CPACK_GENERATOR STREQUAL TGZ)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
endif()
