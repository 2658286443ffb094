find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(tenon_io SHARED
  checkpoint.cpp
  convert.cpp
  save.cpp
  weights.cpp
  safetensors/dtype_names.cpp
  safetensors/header.cpp
  safetensors/header_json.cpp
  safetensors/writer.cpp
  storage/atomic_file.cpp
  storage/source.cpp
  transfer/batches.cpp
  transfer/dtype_choice.cpp
  transfer/overflow.cpp)
tenon_public_library(tenon_io io)
target_include_directories(tenon_io PRIVATE .)
target_link_libraries(tenon_io PUBLIC tenon::core PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
