# It needs headers alone: the loader is loaded at run time, and so is shaderc if it is not linked.

# Vulkan's structs are meant to be filled in part.
set(partial_structs $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-Wno-missing-field-initializers>)

# Apart from the plugin, so that the dialect is checked with no driver.
file(GLOB translator CONFIGURE_DEPENDS translator/*.cpp)
add_library(tenon_vulkan_compiler STATIC compiler.cpp ${translator})
target_include_directories(tenon_vulkan_compiler SYSTEM PUBLIC
  ${TENON_VULKAN_INCLUDE_DIR} ${TENON_SHADERC_INCLUDE_DIR})
target_link_libraries(tenon_vulkan_compiler PUBLIC tenon_gpu)
target_compile_options(tenon_vulkan_compiler PUBLIC ${partial_structs})
file(GLOB shaders CONFIGURE_DEPENDS kernels/* preludes/*)
tenon_embed_files(tenon_vulkan_compiler shaders ${shaders})

# Debian 12's shared shaderc cannot be loaded: it leaves glslang's symbols to the program. So its
# archives are linked where they are, which also leaves users nothing to install.
foreach(name shaderc_combined SPIRV glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler
        SPIRV-Tools-opt SPIRV-Tools)
  find_library(TENON_ARCHIVE_${name} lib${name}.a HINTS ENV VULKAN_SDK PATH_SUFFIXES lib)
  mark_as_advanced(TENON_ARCHIVE_${name})
  if(TENON_ARCHIVE_${name})
    list(APPEND archives ${TENON_ARCHIVE_${name}})
  endif()
endforeach()
# Archives from elsewhere than the headers may be of an older shaderc than the one that was chosen.
cmake_path(GET TENON_SHADERC_INCLUDE_DIR PARENT_PATH shaderc_prefix)
cmake_path(IS_PREFIX shaderc_prefix "${TENON_ARCHIVE_shaderc_combined}" NORMALIZE has_archives)
if(has_archives)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${TENON_SHADERC_INCLUDE_DIR})
  set(CMAKE_REQUIRED_LIBRARIES ${archives})
  check_cxx_source_compiles("#include <shaderc/shaderc.h>
    int main() { return shaderc_compiler_initialize() == nullptr; }" TENON_LINKS_SHADERC)
endif()
if(has_archives AND TENON_LINKS_SHADERC)
  target_link_libraries(tenon_vulkan_compiler PRIVATE ${archives})
  target_compile_definitions(tenon_vulkan_compiler PRIVATE TENON_LINKS_SHADERC)
  if(TENON_INSTALL OR SKBUILD)
    include(notices.cmake)
  endif()
endif()

tenon_add_backend(vulkan api.cpp block.cpp commands.cpp compute.cpp driver.cpp hardware.cpp memory.cpp
                  plugin.cpp recorder.cpp stream.cpp timeline.cpp transfer.cpp)
target_link_libraries(tenon-vulkan PRIVATE tenon_vulkan_compiler)

# For the tests and the benchmark, which call Vulkan themselves.
find_library(TENON_VULKAN_LIBRARY vulkan HINTS ENV VULKAN_SDK PATH_SUFFIXES lib)
if(TENON_VULKAN_LIBRARY)
  add_library(tenon_vulkan_loader INTERFACE)
  target_include_directories(tenon_vulkan_loader SYSTEM INTERFACE ${TENON_VULKAN_INCLUDE_DIR})
  target_compile_options(tenon_vulkan_loader INTERFACE ${partial_structs})
  target_link_libraries(tenon_vulkan_loader INTERFACE ${TENON_VULKAN_LIBRARY})
endif()
