gpuleak_layer(storage STATIC USES format SOURCES memory_log.cpp trace_file.cpp)
target_link_libraries(gpuleak_storage PRIVATE gpuleak_guest)
