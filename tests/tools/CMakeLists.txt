if(TENON_BUILD_TOOLS)
  find_package(nlohmann_json 3.11 REQUIRED)
  tenon_add_test(command test_command.cpp)
  target_link_libraries(test_command PRIVATE tenon_test_files nlohmann_json::nlohmann_json)
  target_compile_definitions(test_command PRIVATE
    TENON_COMMAND="$<TARGET_FILE:tenon_cli>"
    TENON_VERSION="${PROJECT_VERSION}"
    OPAQUE_PLUGIN="$<TARGET_FILE:tenon-opaque>"
    TOYS="$<TARGET_FILE_DIR:tenon-graphics>")
  add_dependencies(test_command tenon_cli tenon-cpu tenon-opaque toy_plugins)
endif()

# It moves gigabytes, which is slow under a sanitizer.
if(TENON_BUILD_TOOLS AND NOT TENON_SANITIZE)
  set(rates " +[0-9]+\\.[0-9] +[0-9]+\\.[0-9]\n")
  add_test(NAME command.bench COMMAND tenon_cli bench)
  set_tests_properties(command.bench PROPERTIES PASS_REGULAR_EXPRESSION
    "^cpu:0 .* 256 KiB +256 MiB\ncopy f32${rates}([^\n]+${rates})+HWC to CHW u8 -> f32${rates}$")
endif()

if(TENON_BUILD_EXAMPLES)
  add_test(NAME quickstart COMMAND ${CMAKE_COMMAND} -DQUICKSTART=$<TARGET_FILE:quickstart>
    -DPLUGINS=$<TARGET_FILE_DIR:tenon-opaque> -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/temporary
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_quickstart.cmake)
endif()
