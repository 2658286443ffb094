add_executable(test_models test_models.cpp)
target_link_libraries(test_models PRIVATE tenon_test_main tenon::io)
target_compile_options(test_models PRIVATE -O0)
target_compile_definitions(test_models PRIVATE
  GPT2="$<TARGET_FILE:gpt2>" MINILM="$<TARGET_FILE:minilm>"
  RESNET18="$<TARGET_FILE:resnet18>" WHISPER_ENCODER="$<TARGET_FILE:whisper_encoder>"
  OPAQUE_FOLDER="$<TARGET_FILE_DIR:tenon-opaque>")
add_dependencies(test_models gpt2 minilm resnet18 whisper_encoder tenon-cpu tenon-opaque)
add_test(NAME models.cpu COMMAND test_models [cpu])

if(TARGET llama)
  add_executable(test_llama llama_reference.cpp test_llama.cpp test_llama_text.cpp)
  target_link_libraries(test_llama PRIVATE tenon_test_main llama_parts)
  target_compile_options(test_llama PRIVATE -O0)
  target_compile_definitions(test_llama PRIVATE
    LLAMA="$<TARGET_FILE:llama>" OPAQUE_FOLDER="$<TARGET_FILE_DIR:tenon-opaque>")
  add_dependencies(test_llama llama tenon-opaque)
  add_test(NAME llama.cpu COMMAND test_llama ~[opencl]~[mpi]~[.])
  if(TARGET llama_mpi)
    target_compile_definitions(test_llama PRIVATE
      MPIEXEC="${MPIEXEC_EXECUTABLE}" LLAMA_MPI="$<TARGET_FILE:llama_mpi>")
    add_dependencies(test_llama llama_mpi)
    add_test(NAME llama.mpi COMMAND test_llama [mpi])
    set_tests_properties(llama.mpi PROPERTIES TIMEOUT 300 ENVIRONMENT "${mpi_environment}")
  endif()
endif()
