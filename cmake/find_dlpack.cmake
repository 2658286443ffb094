# Defines tenon_dlpack, for Tenon's own users of tenon/dlpack.hpp, if DLPack 1.1 or later is found.

function(tenon_has_current_dlpack result folder)
  file(STRINGS ${folder}/dlpack/dlpack.h found REGEX kDLFloat4_e2m1fn LIMIT_COUNT 1)
  if(NOT found)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(python_headers "")
if(TENON_PYTHON)
  cmake_path(SET python_headers NORMALIZE ${TENON_PYTHON}/../../include)
endif()
# On PyPI, DLPack's maintainers publish the header in apache-tvm-ffi.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${python_headers}
  PATH_SUFFIXES tvm_ffi/3rdparty/dlpack/include VALIDATOR tenon_has_current_dlpack)

if(DLPACK_INCLUDE_DIR)
  add_library(tenon_dlpack INTERFACE)
  target_include_directories(tenon_dlpack SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
endif()
