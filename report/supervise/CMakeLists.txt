report_layer(supervise read)
target_link_libraries(gpuleak_supervise PRIVATE PkgConfig::libdw)

add_executable(gpuleak_witness witness/main.cpp)
target_link_options(gpuleak_witness PRIVATE LINKER:--as-needed)
set_target_properties(gpuleak_witness PROPERTIES OUTPUT_NAME signal-witness
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuleak)
install(TARGETS gpuleak_witness RUNTIME DESTINATION lib/gpuleak)
