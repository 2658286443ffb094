# tenon_add_backend(NAME SOURCES...)
#
# Builds the plugin libtenon-NAME.so, or .dll, as the target tenon-NAME. It exports its entry
# alone.
function(tenon_add_backend name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin_exports.map)
  add_library(tenon-${name} MODULE ${ARGN})
  target_link_libraries(tenon-${name} PRIVATE tenon::plugin)
  set_target_properties(tenon-${name} PROPERTIES
    PREFIX lib
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  # These bind each symbol to its library, so plugins cannot take each other's.
  if(WIN32 OR APPLE)
    return()
  endif()
  target_link_options(tenon-${name} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(tenon-${name} PROPERTIES LINK_DEPENDS ${exports})

  # A shared libc++ would bind to the exception runtime of a program built on libstdc++.
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    include(CheckCXXSymbolExists)
    set(CMAKE_REQUIRED_QUIET ON)
    unset(TENON_USES_LIBCXX CACHE) # The flags may have changed since it was last asked.
    check_cxx_symbol_exists(_LIBCPP_VERSION cstddef TENON_USES_LIBCXX)
    if(TENON_USES_LIBCXX)
      target_link_options(tenon-${name} PRIVATE -static-libstdc++) # Clang applies it to libc++.
    endif()
  endif()
endfunction()
