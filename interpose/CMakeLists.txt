add_library(gpuleak_preload SHARED
  audit/audit.cpp
  cuda/arrays.cpp cuda/contexts.cpp cuda/cuda_call.cpp cuda/handles.cpp cuda/interop.cpp cuda/memory.cpp cuda/work.cpp
  cupti/cross_check.cpp
  egl/egl.cpp
  gl/attachments.cpp gl/bindings.cpp gl/current_context.cpp gl/formats.cpp gl/gl_call.cpp gl/glx.cpp gl/objects.cpp
  gl/storage.cpp gl/work.cpp
  hook/rows.cpp
  host/heap.cpp host/malloc.cpp host/mappings.cpp host/operator_new.cpp host/sampler.cpp
  lookup/cuda_resolver.cpp lookup/dlsym.cpp lookup/gl_resolvers.cpp
  thread/threads.cpp
  torch/tensors.cpp
  lifecycle.cpp)
target_link_libraries(gpuleak_preload PRIVATE gpuleak_runtime gpuleak_guest gpuleak_cuda_headers ${CMAKE_DL_LIBS})
target_link_options(gpuleak_preload PRIVATE -static-libstdc++ -static-libgcc
  LINKER:-Bsymbolic,-z,defs,-z,now,-z,nodelete,--as-needed,--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpuleak_preload PROPERTIES
  OUTPUT_NAME gpuleak
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS gpuleak_preload LIBRARY DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/gpuleak.h DESTINATION include)
