tenon_add_backend(opencl api.cpp argument_buffers.cpp driver.cpp hardware.cpp memory.cpp
                  pending_commands.cpp plugin.cpp stream.cpp)
target_link_libraries(tenon-opencl PRIVATE tenon_gpu OpenCL::OpenCL)
tenon_embed_files(tenon-opencl prelude prelude.cl)
