gpuleak_layer(writing STATIC USES ledger storage SOURCES drain.cpp fold.cpp folding_trace.cpp)
target_link_libraries(gpuleak_writing PUBLIC Threads::Threads)

# It starts wherever the library is loaded, so it needs no more than the library does.
add_executable(gpuleak-writer main.cpp)
target_link_libraries(gpuleak-writer PRIVATE gpuleak_writing)
target_link_options(gpuleak-writer PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
set_target_properties(gpuleak-writer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuleak)
install(TARGETS gpuleak-writer RUNTIME DESTINATION lib/gpuleak)
