# The host code that the cuda and hip backends share. It includes no vendor's header.

# Apart from the rest, so that tests can compile kernels with no driver.
add_library(tenon_cuda_hip_compiler STATIC compiler.cpp)
target_link_libraries(tenon_cuda_hip_compiler PUBLIC tenon_gpu)
tenon_embed_files(tenon_cuda_hip_compiler prelude prelude.cu)

add_library(tenon_cuda_hip STATIC api.cpp backend.cpp bad_index.cpp driver.cpp graph_memory.cpp
            memory.cpp recorder.cpp stream.cpp transfer.cpp)
target_link_libraries(tenon_cuda_hip PUBLIC tenon_cuda_hip_compiler)
