# A stand-in for NVIDIA's driver, for the tests and the demo only. See docs/simulator.md.
add_library(simulated_cuda_headers INTERFACE)
target_include_directories(simulated_cuda_headers INTERFACE include)
target_link_libraries(simulated_cuda_headers INTERFACE gpuleak_cuda_headers)

add_library(simulated_cuda SHARED
  arena.cpp arrays.cpp books.cpp contexts.cpp devices.cpp errors.cpp graphs.cpp interop.cpp memory.cpp modules.cpp
  pools.cpp resolver.cpp state.cpp streams.cpp virtual_memory.cpp work.cpp)
target_link_libraries(simulated_cuda PUBLIC simulated_cuda_headers PRIVATE Threads::Threads)
# -Bsymbolic: the resolver must hand out this library's functions, not a preloaded library's of the same name.
target_link_options(simulated_cuda PRIVATE
  LINKER:-Bsymbolic LINKER:-z,defs LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(simulated_cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/simulator
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
