# Installs the headers, and what find_package(tenon) reads.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tenon)

install(DIRECTORY include/tenon TYPE INCLUDE)
install(TARGETS tenon_plugin EXPORT tenon)
install(EXPORT tenon NAMESPACE tenon:: FILE tenon-targets.cmake DESTINATION ${package_dir})

# Before 1.0, a minor version may break its users.
write_basic_package_version_file(tenon-config-version.cmake COMPATIBILITY SameMinorVersion)
install(
  FILES cmake/plugin_exports.map cmake/tenon_add_backend.cmake cmake/tenon-config.cmake
        ${PROJECT_BINARY_DIR}/tenon-config-version.cmake
  DESTINATION ${package_dir})
