# Stand-ins for NVIDIA's libraries, for the tests and the demo only. See docs/simulator.md.
add_library(simulated_cuda_headers INTERFACE)
target_include_directories(simulated_cuda_headers INTERFACE include)
target_link_libraries(simulated_cuda_headers INTERFACE gpuleak_cuda_headers)

# simulated_library(TARGET FOLDER NAME VERSION EXPORTS SOURCES...) builds FOLDER/libNAME.so.VERSION.
function(simulated_library target folder name version exports)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PUBLIC simulated_cuda_headers PRIVATE Threads::Threads)
  # -Bsymbolic: a library must call and hand out its own functions, not a preloaded library's of the same name.
  target_link_options(${target} PRIVATE
    LINKER:-Bsymbolic LINKER:-z,defs LINKER:-z,nodelete LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/simulator/${folder})
endfunction()

add_library(simulated_board SHARED board/board.cpp board/settings.cpp)
target_include_directories(simulated_board PUBLIC board)
target_link_options(simulated_board PRIVATE LINKER:-z,nodelete)
set_target_properties(simulated_board PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/simulator)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
simulated_library(simulated_cuda "" cuda 1 ${exports}
  arena.cpp arrays.cpp books.cpp contexts.cpp devices.cpp errors.cpp graphs.cpp hidden_memory.cpp interop.cpp
  memory.cpp modules.cpp pools.cpp resolver.cpp state.cpp streams.cpp virtual_memory.cpp work.cpp)
simulated_library(simulated_nvml "" nvidia-ml 1 ${exports} nvml/devices.cpp nvml/meters.cpp nvml/session.cpp)
# In a folder of its own, so that it is found only when a test asks for it.
simulated_library(simulated_cupti cupti cupti 13 ${exports} cupti/activity.cpp cupti/session.cpp)
foreach(target simulated_cuda simulated_nvml simulated_cupti)
  target_link_libraries(${target} PRIVATE simulated_board)
endforeach()
# As in a real installation, where there is a driver there is NVML.
add_dependencies(simulated_cuda simulated_nvml)
