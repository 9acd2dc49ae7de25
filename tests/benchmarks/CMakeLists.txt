set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/benchmarks)
add_compile_options(-O2 -g)

add_executable(deep_stack_events deep_stack_events.c)
target_link_libraries(deep_stack_events PRIVATE Threads::Threads)
add_executable(deep_stack_events_cuda deep_stack_events.c)
target_compile_definitions(deep_stack_events_cuda PRIVATE USE_CUDA)
target_link_libraries(deep_stack_events_cuda PRIVATE simulated_cuda Threads::Threads)

add_executable(gl_frames gl_frames.c)
target_link_libraries(gl_frames PRIVATE offscreen GLESv2)

add_executable(week week.cpp)
target_link_libraries(week PRIVATE gpuleak_runtime)
