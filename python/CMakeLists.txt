# The package `tenon`. In a build tree, this folder is the one to put in PYTHONPATH.

if(NOT TARGET tenon_dlpack)
  message(FATAL_ERROR "The Python package needs dlpack/dlpack.h, 1.1 or later; set DLPACK_INCLUDE_DIR")
endif()
set(Python_EXECUTABLE ${TENON_PYTHON})
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)
set(files __init__.py _checkpoint.py _core.pyi _files.py _metadata.py _numpy.py py.typed)

nanobind_add_module(tenon_python NB_SUPPRESS_WARNINGS NB_DOMAIN tenon
  src/checkpoint.cpp
  src/creation.cpp
  src/devices.cpp
  src/dlpack.cpp
  src/elementwise.cpp
  src/files.cpp
  src/images.cpp
  src/indexing.cpp
  src/metadata.cpp
  src/module.cpp
  src/ops.cpp
  src/products.cpp
  src/profile.cpp
  src/quantized.cpp
  src/record.cpp
  src/shape_ops.cpp
  src/streams.cpp
  src/tensor.cpp
  src/values.cpp)
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY $<1:${package}> UNITY_BUILD ON)
target_compile_definitions(tenon_python PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# Under clang-tidy 14, Python 3.13's headers do not find these by themselves.
add_compile_definitions(_Py_USE_GCC_BUILTIN_ATOMICS=1)
target_link_libraries(tenon_python PRIVATE tenon::io tenon_dlpack)
# A RUNPATH would hide the interpreter's own search path. In a conda environment, that leads to a newer
# C++ library, which a later `import torch` needs.
target_link_options(tenon_python PRIVATE LINKER:--disable-new-dtags)

# nanobind's own sources are not ours to warn about or to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON)
target_compile_options(nanobind-static PRIVATE -w -O2)

foreach(file ${files})
  configure_file(tenon/${file} ${package}/${file} COPYONLY)
endforeach()

if(SKBUILD)
  if(NOT SKBUILD_PROJECT_VERSION STREQUAL PROJECT_VERSION)
    message(FATAL_ERROR "pyproject.toml must have the version ${PROJECT_VERSION}")
  endif()
  # A wheel holds no links, so each library must have only one name.
  get_target_property(version tenon_core SOVERSION)
  set_target_properties(tenon_core tenon_io PROPERTIES VERSION ${version})
  get_property(backends GLOBAL PROPERTY TENON_BUNDLED_BACKENDS)
  tenon_install_application(tenon_python
    DESTINATION tenon LIBRARY_DESTINATION tenon/lib BACKENDS ${backends})
endif()
