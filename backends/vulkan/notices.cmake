# Installs the licence notices of what the plugin links statically, from the system's copies.

set(notices ${CMAKE_INSTALL_DATADIR}/doc/tenon-vulkan)
if(SKBUILD)
  set(notices tenon/licenses)
endif()

function(install_notice name)
  find_file(TENON_NOTICE_${name} NAMES ${ARGN} PATHS ${shaderc_prefix}/share NO_DEFAULT_PATH)
  mark_as_advanced(TENON_NOTICE_${name})
  if(NOT TENON_NOTICE_${name})
    message(WARNING "The vulkan plugin is installed without the licence text of ${name}. "
                    "Set TENON_NOTICE_${name} to that file before you distribute it.")
    return()
  endif()
  file(REAL_PATH ${TENON_NOTICE_${name}} notice)
  install(FILES ${notice} RENAME ${name}.txt DESTINATION ${notices} COMPONENT vulkan)
endfunction()

# Debian's places, and then vcpkg's.
install_notice(shaderc doc/libshaderc-dev/copyright shaderc/copyright)
install_notice(glslang doc/glslang-dev/copyright glslang/copyright)
install_notice(SPIRV-Tools doc/spirv-tools/copyright spirv-tools/copyright)
# Debian's notices only refer to this text.
if(EXISTS ${shaderc_prefix}/share/common-licenses)
  install_notice(Apache-2.0 common-licenses/Apache-2.0)
endif()
