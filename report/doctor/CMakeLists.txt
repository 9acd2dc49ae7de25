report_layer(doctor findings render supervise)
target_link_libraries(gpuleak_doctor PRIVATE gpuleak_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
