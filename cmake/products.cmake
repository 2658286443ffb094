# What Tenon ships: libraries, backends and programs. Each finds the others by a relative path, so
# an installed prefix can be moved.

# Each GPU backend is a component of its own.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

# Windows has no run paths, so there the libraries lie beside the programs.
set(tenon_library_dir ${CMAKE_INSTALL_LIBDIR})
set(tenon_origin $ORIGIN)
if(WIN32)
  set(tenon_library_dir ${CMAKE_INSTALL_BINDIR})
elseif(APPLE)
  set(tenon_origin @loader_path)
endif()

# CMake pads a run path that it will rewrite with empty entries, which make the loader search the
# working directory. So `target` is linked with its installed run path, where that finds everything:
# the layouts are the same, and the dependencies lie outside the project, as fmt shows.
function(tenon_link_as_installed target)
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${fmt_DIR}" in_sources)
  cmake_path(IS_PREFIX PROJECT_BINARY_DIR "${fmt_DIR}" in_build)
  if(LINUX AND PROJECT_IS_TOP_LEVEL AND NOT (CMAKE_CONFIGURATION_TYPES OR in_sources OR in_build)
     AND "${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR}" STREQUAL "bin lib")
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endfunction()

# Makes `target` the shared library tenon::`name`, which exports only Tenon's symbols. With OPTIONAL,
# it is a component of its own, and so is the file tenon-`name`.cmake that defines it.
function(tenon_public_library target name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/library_exports.map)
  add_library(tenon::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    PREFIX lib
    INSTALL_RPATH ${tenon_origin})
  tenon_link_as_installed(${target})
  # Other systems bind each symbol to its library, so one that is exported by chance does no harm.
  if(LINUX)
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions LINKER:--as-needed)
  endif()
  if(TENON_INSTALL AND ARGN STREQUAL OPTIONAL)
    install(TARGETS ${target} EXPORT tenon-${name} COMPONENT ${name})
    install(EXPORT tenon-${name} NAMESPACE tenon:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tenon
            COMPONENT ${name})
  elseif(TENON_INSTALL)
    install(TARGETS ${target} EXPORT tenon)
  endif()
endfunction()

# Puts the plugin tenon-`name` where the core looks, in the build tree and when installed.
function(tenon_bundle_backend name)
  set_target_properties(tenon-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tenon_core>/tenon/backends)
  tenon_link_as_installed(tenon-${name})
  # Nothing links a plugin, so building only a program would otherwise leave it out.
  add_dependencies(tenon_core tenon-${name})
  set_property(GLOBAL APPEND PROPERTY TENON_BUNDLED_BACKENDS ${name})
  set(component ${name})
  if(name STREQUAL cpu)
    set(component main)
  endif()
  if(TENON_INSTALL)
    install(TARGETS tenon-${name}
      DESTINATION ${tenon_library_dir}/tenon/backends COMPONENT ${component})
  endif()
endfunction()

function(tenon_install_program target)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH ${tenon_origin}/${libraries})
  tenon_link_as_installed(${target})
  if(TENON_INSTALL)
    install(TARGETS ${target})
  endif()
endfunction()
