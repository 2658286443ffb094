# These two need no driver.

add_executable(check_dialect check_dialect.cpp ../cuda/op_programs.cpp)
target_include_directories(check_dialect PRIVATE ..)
target_compile_definitions(check_dialect PRIVATE
  KERNELS_FOLDER="${PROJECT_SOURCE_DIR}/backends/gpu/kernels")
target_compile_options(check_dialect PRIVATE -O0)
target_link_libraries(check_dialect PRIVATE tenon_vulkan_compiler)
add_test(NAME vulkan.dialect COMMAND check_dialect)

tenon_add_test(vulkan_translator test_translator.cpp)
target_link_libraries(test_vulkan_translator PRIVATE tenon_vulkan_compiler)

# The rest run on lavapipe under the validation layer, and fail if either is missing.
if(NOT TARGET tenon_vulkan_loader OR CMAKE_CROSSCOMPILING OR NOT LINUX)
  return()
endif()

add_library(vulkan_disguise MODULE disguise.cpp)
target_link_libraries(vulkan_disguise PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(vulkan_disguise SYSTEM PRIVATE ${TENON_VULKAN_INCLUDE_DIR})
target_compile_definitions(vulkan_disguise PRIVATE REAL_LOADER="${TENON_VULKAN_LIBRARY}")
set(disguise_folder ${CMAKE_CURRENT_BINARY_DIR}/disguise)
set_target_properties(vulkan_disguise PROPERTIES
  OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${disguise_folder})

add_executable(vulkan_probe probe.cpp ../gpu/probe.cpp)
target_include_directories(vulkan_probe PRIVATE ..)
target_compile_options(vulkan_probe PRIVATE -O0)
target_link_libraries(vulkan_probe PRIVATE tenon::core Threads::Threads ${CMAKE_DL_LIBS})

add_executable(test_vulkan ../gpu/test_guest.cpp ../plugins/sandbox.cpp test_interop.cpp test_process.cpp)
target_compile_options(test_vulkan PRIVATE -O0)
target_link_libraries(test_vulkan PRIVATE tenon_test_main gpu_kernel_tests tenon_gpu tenon_vulkan_loader)
target_compile_definitions(test_vulkan PRIVATE DISGUISE_FOLDER="${disguise_folder}"
  PROBE="$<TARGET_FILE:vulkan_probe>" TOYS="" CPU_PLUGIN="$<TARGET_FILE:tenon-cpu>")
add_dependencies(test_vulkan vulkan_probe vulkan_disguise)

# Lavapipe compiles slowly, so most specialised kernels are left to scripts/check-vulkan.
add_test(NAME vulkan COMMAND test_vulkan --filenames-as-tags
  "[#test_guest],[#test_interop]~[.],[lavapipe],*transpositions*,compiled programs*,specialised top-k*,a bad index*")
add_test(NAME vulkan.validation COMMAND test_vulkan [hazard])
add_test(NAME conformance.vulkan COMMAND tenon-conformance --device vulkan --quick --strict)
add_test(NAME conformance.vulkan.card COMMAND tenon-conformance --device vulkan --quick --strict
         "[memory],[transfer],[ordering],the index ops*,4096 equal scores*")
set(tests vulkan vulkan.validation conformance.vulkan conformance.vulkan.card)
foreach(tag vulkan_calls vulkan_growth vulkan_heap vulkan_threads)
  add_test(NAME long.${tag} COMMAND test_stress [${tag}] CONFIGURATIONS long)
  list(APPEND tests long.${tag})
endforeach()
if(TARGET test_llama)
  add_test(NAME llama.vulkan COMMAND test_llama [vulkan])
  list(APPEND tests llama.vulkan)
endif()

set(caches ${CMAKE_CURRENT_BINARY_DIR}/caches)
file(MAKE_DIRECTORY ${caches})
set(environment TENON_CACHE_DIR=${caches}/tenon MESA_SHADER_CACHE_DIR=${caches}/mesa
  VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json
  VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set_tests_properties(${tests} PROPERTIES
  LABELS vulkan ENVIRONMENT "${environment}" FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
set_tests_properties(vulkan.validation PROPERTIES
  FAIL_REGULAR_EXPRESSION "VUID" PASS_REGULAR_EXPRESSION "Validation Error.*SYNC-HAZARD")
set_property(TEST vulkan APPEND PROPERTY ENVIRONMENT TENON_SPECIALISE_AFTER=3000)
set_property(TEST conformance.vulkan.card APPEND PROPERTY ENVIRONMENT
  LD_LIBRARY_PATH=${disguise_folder} VULKAN_DISGUISE=card,least)
set_property(TEST long.vulkan_calls APPEND PROPERTY ENVIRONMENT
  LD_LIBRARY_PATH=${disguise_folder} VULKAN_DISGUISE=card,flaky)
# The heap is not to fail inside the driver's compiler or the validation layer.
set_property(TEST long.vulkan_heap APPEND PROPERTY ENVIRONMENT VK_INSTANCE_LAYERS=)
# A sweep counts open files, and Mesa writes its cache in the background.
set_property(TEST long.vulkan_calls long.vulkan_heap APPEND PROPERTY ENVIRONMENT
  MESA_SHADER_CACHE_DISABLE=true STRESS_JOBS= TENON_SPECIALISE_AFTER=1000000000000000)
tenon_slow_test(vulkan 18)
tenon_slow_test(conformance.vulkan.card 17)
if(TARGET test_llama)
  tenon_slow_test(llama.vulkan 11)
endif()
set_tests_properties(conformance.vulkan PROPERTIES COST 50)
