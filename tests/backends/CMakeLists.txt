# Simulated backends, each in a folder that the core does not search.

add_library(simulator STATIC device.cpp heap.cpp kernel.cpp scheduler.cpp simulator.cpp)
target_include_directories(simulator PUBLIC ..)
target_link_libraries(simulator PUBLIC tenon::plugin Threads::Threads)

# `features` is a C++ expression; see simulator.hpp.
function(add_simulated_backend name features)
  tenon_add_backend(${name} entry.cpp)
  target_link_libraries(tenon-${name} PRIVATE simulator)
  target_compile_definitions(tenon-${name} PRIVATE NAME="${name}" FEATURES=${features})
  set_target_properties(tenon-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name}
    EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_simulated_backend(opaque bytes_only)
add_simulated_backend(async Features{})
add_simulated_backend(threaded Features{.workers=2})
# clang-tidy reads a file once for each of its commands, and one is enough.
set_target_properties(tenon-async PROPERTIES
  EXPORT_COMPILE_COMMANDS "${CMAKE_EXPORT_COMPILE_COMMANDS}")

# Every size on the two extremes, unless a sanitizer makes that slow.
if(TENON_SANITIZE)
  set(extent --quick)
endif()
tenon_check_backend(opaque --peer opaque:1 ${extent})
tenon_check_backend(async --peer async:1 ${extent})
tenon_check_backend(threaded --peer threaded:1 --quick)

tenon_add_backend(basic_ops basic_ops.cpp)
target_link_libraries(tenon-basic_ops PRIVATE tenon::core tenon::platform)
set_target_properties(tenon-basic_ops PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/basic_ops)
tenon_check_backend(basic_ops --strict [ops] ${extent})

# The suite, given any more arguments, must stop at the test case `case` and say `symptom`. Both are
# regular expressions.
function(add_flawed_backend flaw case symptom)
  add_simulated_backend(${flaw} Features{.flaw=Flaw::${flaw}})
  tenon_check_suite_fails(${flaw} "${case}.*FAILED.*${symptom}"
    --device ${flaw} --plugin $<TARGET_FILE:tenon-${flaw}> --quick --abort ${ARGN})
endfunction()

add_flawed_backend(bad_rounding "native dtypes" "from f32.*to +bf16.*expected 0x.*actual +0x")
add_flawed_backend(write_past_end "native dtypes" "is no element, and changed")
add_flawed_backend(ignored_offset "bytes go up and down at any offset" "after an upload")
add_flawed_backend(early_event "an event is done only after" "the event was done before")
add_flawed_backend(ignored_wait "a stream waits for an event" "ran before the event")
add_flawed_backend(boasted_dtypes "native dtypes" "cannot do a copy from [^ ]* to (f64|c128)")
add_flawed_backend(boasted_zeros "said to be zeroed" "expected 0x00")
add_flawed_backend(contracted "a fused program takes" "a . b . c.*expected 0x.*actual +0x" [ops])
