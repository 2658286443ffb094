find_package(CLI11 2.1 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

add_executable(tenon_cli bench.cpp convert.cpp devices.cpp inspect.cpp main.cpp)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
# It has no hot loop, and CLI11 is slow to optimise.
target_compile_options(tenon_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(tenon_cli PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_cli PRIVATE
  tenon::io tenon::platform CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
