add_executable(own_pool own_pool.c)
target_include_directories(own_pool PRIVATE ../faults ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(own_pool PRIVATE simulated_cuda Threads::Threads ${CMAKE_DL_LIBS})
