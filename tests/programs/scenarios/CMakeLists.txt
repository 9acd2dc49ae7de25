add_library(scenario_support INTERFACE)
target_include_directories(scenario_support INTERFACE ../cuda ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(scenario_support INTERFACE cuda_support simulated_cuda)

foreach(name migration pool server loop meter_hazards)
  add_executable(scenario_${name} ${name}.cpp)
  target_link_libraries(scenario_${name} PRIVATE scenario_support)
endforeach()
target_link_libraries(scenario_migration PRIVATE offscreen GLESv2)

# Without debug information and in a package folder, so that it is not taken for the user's code.
add_library(inference SHARED inference.cpp)
target_compile_options(inference PRIVATE -g0)
target_link_libraries(inference PRIVATE scenario_support)
target_link_libraries(scenario_server PRIVATE inference)
set_target_properties(inference PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/site-packages)
