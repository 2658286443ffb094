# It needs nothing of AMD's to build: HIP's runtime and hiprtc are loaded at run time.

# Apart from the plugin, so that tests can compile kernels with no driver.
add_library(tenon_hip_compiler STATIC compiler.cpp)
target_link_libraries(tenon_hip_compiler PUBLIC tenon_cuda_hip_compiler)

tenon_add_backend(hip plugin.cpp runtime_api.cpp)
target_link_libraries(tenon-hip PRIVATE tenon_cuda_hip tenon_hip_compiler)
