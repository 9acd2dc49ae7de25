add_library(stand_in_pool SHARED stand_in_pool.c)
target_compile_options(stand_in_pool PRIVATE -g0)
target_link_libraries(stand_in_pool PRIVATE simulated_cuda)
