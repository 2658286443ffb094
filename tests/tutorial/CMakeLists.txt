# The backends of docs/writing-a-backend.md. tests/package builds them as their authors would.

set(examples ${PROJECT_SOURCE_DIR}/examples)
tenon_add_backend(example ${examples}/backend/example.cpp)
tenon_add_backend(queued ${examples}/queued_backend/queued.cpp)
target_link_libraries(tenon-queued PRIVATE Threads::Threads)
set_target_properties(tenon-example tenon-queued PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tenon_check_backend(example --quick)
tenon_check_backend(queued --quick --plugin $<TARGET_FILE:tenon-example> --peer example)

add_test(NAME tutorial.listings COMMAND ${CMAKE_COMMAND}
  -DPAGE=${PROJECT_SOURCE_DIR}/docs/writing-a-backend.md -DEXAMPLES=${examples}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/check_listings.cmake)
