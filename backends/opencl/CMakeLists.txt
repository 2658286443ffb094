tenon_add_backend(opencl api.cpp backlog.cpp driver.cpp hardware.cpp memory.cpp plugin.cpp
                  stream.cpp)
target_link_libraries(tenon-opencl PRIVATE tenon_gpu OpenCL::OpenCL)
tenon_embed_text(tenon-opencl prelude.cl)
