# It needs nothing of AMD's to build: HIP's runtime and hiprtc are loaded at run time.

# Apart from the plugin, so that scripts/check-hip can use ROCm's libraries with no GPU.
add_library(tenon_hip_api STATIC compiler.cpp runtime_api.cpp)
target_link_libraries(tenon_hip_api PUBLIC tenon_cuda_hip)

tenon_add_backend(hip plugin.cpp)
target_link_libraries(tenon-hip PRIVATE tenon_hip_api)
