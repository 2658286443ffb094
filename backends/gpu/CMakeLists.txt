# What GPU backends share: kernel sources, launch planning and the caches. It calls no GPU API.

find_package(Boost 1.74 REQUIRED CONFIG)

file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
add_library(tenon_gpu STATIC disk_cache.cpp iteration_space.cpp kernel_cache.cpp launcher.cpp
            pending_work.cpp process.cpp source.cpp ${families})
add_library(tenon::gpu ALIAS tenon_gpu)
set_target_properties(tenon_gpu PROPERTIES EXPORT_NAME gpu)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/tenon-gpu)
target_include_directories(tenon_gpu PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/..> $<INSTALL_INTERFACE:${headers}>)
target_link_libraries(tenon_gpu PUBLIC tenon::plugin tenon::platform
  PRIVATE $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:Threads::Threads>)

file(GLOB kernels CONFIGURE_DEPENDS kernels/* ${PROJECT_SOURCE_DIR}/include/tenon/plugin/*.h)
tenon_embed_files(tenon_gpu kernels ${kernels})

if(TENON_INSTALL)
  install(TARGETS tenon_gpu tenon_platform EXPORT tenon)
  install(DIRECTORY . DESTINATION ${headers}/gpu
          FILES_MATCHING PATTERN *.hpp PATTERN *.h PATTERN *.c PATTERN families EXCLUDE)
endif()
