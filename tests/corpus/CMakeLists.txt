add_library(gpuleak_families STATIC healthy.cpp leaking.cpp program.cpp setting.cpp)
target_link_libraries(gpuleak_families PUBLIC gpuleak_report)
target_compile_options(gpuleak_families PUBLIC -O1)

add_executable(gpuleak_corpus main.cpp score.cpp)
target_link_libraries(gpuleak_corpus PRIVATE gpuleak_families)
set_target_properties(gpuleak_corpus PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME corpus COMMAND gpuleak_corpus 0 40)
