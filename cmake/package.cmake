# Installs the headers, and what find_package(tenon) and pkg-config read.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)

install(DIRECTORY include/tenon TYPE INCLUDE)
install(DIRECTORY examples/backend examples/kernel_backend examples/queued_backend
  DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon/examples PATTERN build EXCLUDE)
install(TARGETS tenon_plugin EXPORT tenon)
install(EXPORT tenon NAMESPACE tenon:: FILE tenon-targets.cmake DESTINATION ${package_dir})

# Windows has none of MinGW's own libraries.
if(MINGW)
  foreach(name libgcc_s_seh-1 libstdc++-6 libwinpthread-1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}.dll
      OUTPUT_VARIABLE file OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT IS_ABSOLUTE ${file}) # On Windows itself they are beside the compiler.
      cmake_path(REPLACE_FILENAME CMAKE_CXX_COMPILER ${name}.dll OUTPUT_VARIABLE file)
    endif()
    file(COPY ${file} DESTINATION ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    install(PROGRAMS ${file} TYPE BIN)
  endforeach()
endif()

# The sources of a program for an earlier version build, after any steps in the changelog.
write_basic_package_version_file(tenon-config-version.cmake COMPATIBILITY SameMajorVersion)
install(
  FILES cmake/plugin_exports.map cmake/tenon_add_backend.cmake cmake/tenon-config.cmake
        cmake/tenon_embed_files.cmake cmake/tenon_install_application.cmake
        ${PROJECT_BINARY_DIR}/tenon-config-version.cmake
  DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tenon.pc.in tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/cpack.cmake)
endif()
