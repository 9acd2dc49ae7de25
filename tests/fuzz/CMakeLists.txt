# Built only by scripts/fuzz and scripts/fuzz-parsers, which bring clang and libFuzzer's main.
foreach(source read_trace_fuzzer.cpp policy/parsers_fuzzer.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE gpuleak_report)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
