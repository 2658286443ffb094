find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(model_setup STATIC setup.cpp)
target_compile_options(model_setup PRIVATE -O0) # Its parsers are slow to compile, and run once.
target_link_libraries(model_setup PUBLIC tenon::io PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

foreach(model gpt2 minilm resnet18 whisper_encoder)
  add_executable(${model} ${model}.cpp)
  target_link_libraries(${model} PRIVATE model_setup)
  tenon_cold_target(${model})
endforeach()
