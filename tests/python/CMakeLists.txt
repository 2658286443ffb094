add_test(NAME python COMMAND ${TENON_PYTHON} -s -m pytest -q -p no:cacheprovider -W error
  --basetemp ${CMAKE_CURRENT_BINARY_DIR}/files ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python PROPERTY COST 22)
set_property(TEST python PROPERTY ENVIRONMENT
  PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
  TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
  TENON_PLUGIN_PATH=$<TARGET_FILE_DIR:tenon-opaque>)
# The doubles of CUDA's driver and compiler. The real NVRTC calls the driver's private functions.
if(TARGET tenon-cuda)
  set_property(TEST python APPEND PROPERTY ENVIRONMENT
    TENON_CUDA_DOUBLE=$<TARGET_FILE:cuda_double> LD_LIBRARY_PATH=$<TARGET_FILE_DIR:nvrtc_double>)
endif()
