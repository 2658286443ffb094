find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
# Not find_package: Debian's package file for libzip fails unless its programs are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

# All that sees a file's bytes before they are validated. The fuzzer is built from these alone.
set(parser_sources
  formats/catalog.cpp
  formats/detect.cpp
  formats/gguf.cpp
  formats/gguf_split_name.cpp
  formats/gguf_types.cpp
  formats/json.cpp
  formats/numpy.cpp
  formats/pickle.cpp
  formats/pytorch.cpp
  formats/safetensors.cpp
  formats/safetensors_json.cpp
  formats/shard_index.cpp
  formats/state_dict.cpp
  storage/source.cpp
  storage/zip_reader.cpp)

add_library(tenon_io SHARED
  ${parser_sources}
  checkpoint.cpp
  convert.cpp
  metadata.cpp
  nearest_name.cpp
  save.cpp
  weights.cpp
  formats/model_config.cpp
  formats/scales.cpp
  read/derived.cpp
  read/fp8_scheme.cpp
  read/loader.cpp
  read/locate.cpp
  read/open.cpp
  read/plan.cpp
  read/prefaulter.cpp
  read/reader.cpp
  read/statistics.cpp
  storage/atomic_file.cpp
  storage/zip_writer.cpp
  transfer/batches.cpp
  transfer/parts.cpp
  transfer/range_check.cpp
  write/data.cpp
  write/gguf.cpp
  write/json_output.cpp
  write/numpy.cpp
  write/old_files.cpp
  write/output.cpp
  write/safetensors.cpp
  write/shards.cpp
  write/side_files.cpp)
tenon_public_library(tenon_io io)
set_target_properties(tenon_io PROPERTIES PARSER_SOURCES "${parser_sources}")
target_include_directories(tenon_io PRIVATE .)
target_include_directories(tenon_io SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(tenon_io PUBLIC tenon::core
  PRIVATE tenon::platform fmt::fmt nlohmann_json::nlohmann_json ${LIBZIP_LIBRARY})
if(LIBZIP_LIBRARY MATCHES "zip[.]a$") # A static library does not name those that it needs.
  find_package(ZLIB REQUIRED)
  target_compile_definitions(tenon_io PRIVATE ZIP_STATIC)
  target_link_libraries(tenon_io PRIVATE ZLIB::ZLIB $<$<PLATFORM_ID:Windows>:bcrypt>)
endif()
