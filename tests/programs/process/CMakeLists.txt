add_executable(threads threads.c)
target_link_libraries(threads PRIVATE Threads::Threads)
add_executable(threads_then_quiet threads_then_quiet.c)
target_link_libraries(threads_then_quiet PRIVATE Threads::Threads)

add_library(cuda_loop SHARED cuda_loop.c)
target_link_libraries(cuda_loop PRIVATE simulated_cuda)

add_executable(lifetime lifetime.c)
target_link_libraries(lifetime PRIVATE cuda_loop)

add_executable(loader loader.c)
target_link_libraries(loader PRIVATE ${CMAKE_DL_LIBS})

add_executable(statically_linked nothing.c)
target_link_options(statically_linked PRIVATE -static)
add_executable(nothing nothing.c)
