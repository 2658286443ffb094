# The listing is that of 64-bit Linux.
if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  tenon_add_test(abi test_abi.cpp)
  target_compile_definitions(test_abi PRIVATE RELEASED_ABIS="${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_options(test_abi PRIVATE -Wno-shadow) # It binds fields under their own names.
endif()
