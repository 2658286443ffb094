tenon_add_test(platform test_platform.cpp)
target_compile_definitions(test_platform PRIVATE PLUGIN="$<TARGET_FILE:tenon-opaque>")
add_dependencies(test_platform tenon-opaque)

if(WIN32 AND TENON_INSTALL AND TENON_BUILD_TOOLS AND TENON_BUILD_EXAMPLES)
  add_executable(write_checkpoint windows/write_checkpoint.cpp)
  target_link_libraries(write_checkpoint PRIVATE tenon::io)
  add_test(NAME package.zip COMMAND ${CMAKE_COMMAND}
    -DTENON_BUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/zip
    -DGENERATOR=${CMAKE_GENERATOR} -DTOOLCHAIN=${CMAKE_TOOLCHAIN_FILE}
    -DCOMPILER=${CMAKE_CXX_COMPILER} -DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}
    -DQUICKSTART=$<TARGET_FILE:quickstart> -DWRITER=$<TARGET_FILE:write_checkpoint>
    -P ${CMAKE_CURRENT_SOURCE_DIR}/windows/check_zip.cmake)
endif()
