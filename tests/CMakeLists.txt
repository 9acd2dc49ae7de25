# The reporter without its command line, and the tests' own headers.
add_library(gpuleak_report INTERFACE)
gpuleak_include_root(gpuleak_report INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gpuleak_report INTERFACE gpuleak_findings gpuleak_render)

foreach(folder corpus unit simulator programs benchmarks fuzz)
  add_subdirectory(${folder})
endforeach()

gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} random spdlog/fmt/fmt.h TARGETS gpuleak_unit_tests)
gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} random spdlog/fmt/fmt.h TARGETS gpuleak_corpus)
gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} TARGETS simulated_cuda)
gpuleak_precompile(HEADERS ${GPULEAK_STANDARD_HEADERS} TARGETS cuda_cases)
