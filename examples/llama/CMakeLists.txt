find_library(PCRE2_LIBRARY pcre2-8)
find_path(PCRE2_INCLUDE_DIR pcre2.h)
find_library(UTF8PROC_LIBRARY utf8proc)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
if(NOT (PCRE2_LIBRARY AND PCRE2_INCLUDE_DIR AND UTF8PROC_LIBRARY AND UTF8PROC_INCLUDE_DIR))
  message(STATUS "PCRE2 or utf8proc was not found, so the llama example is left out")
  return()
endif()
find_package(CLI11 2.1 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_library(llama_parts STATIC
  chat.cpp model.cpp model_files.cpp options.cpp run.cpp sampler.cpp session.cpp team.cpp
  text_printer.cpp tokenizer.cpp unicode.cpp vocabulary.cpp)
target_include_directories(llama_parts INTERFACE .)
target_include_directories(llama_parts SYSTEM PRIVATE ${PCRE2_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(llama_parts
  PUBLIC tenon::io fmt::fmt
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
if(PCRE2_LIBRARY MATCHES "-8[.]a$") # Or their headers would import from a DLL.
  target_compile_definitions(llama_parts PRIVATE PCRE2_STATIC UTF8PROC_STATIC)
endif()
tenon_cold_target(llama_parts)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(llama main.cpp)
target_link_libraries(llama PRIVATE llama_parts)
tenon_cold_target(llama)

if(TARGET tenon::collectives)
  add_executable(llama_mpi main_mpi.cpp)
  target_link_libraries(llama_mpi PRIVATE llama_parts tenon::collectives)
endif()
