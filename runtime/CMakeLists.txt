# format/, options/ and support/ are headers alone, and all that the reporter may include from here.
add_library(gpuleak_format INTERFACE)
target_include_directories(gpuleak_format INTERFACE ${PROJECT_SOURCE_DIR})

# How code is built that runs inside the traced program: it needs no libstdc++, and its thread-local variables cost no
# call into the loader.
add_library(gpuleak_guest INTERFACE)
target_compile_options(gpuleak_guest INTERFACE -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden
  -fasynchronous-unwind-tables -ftls-model=initial-exec -fno-plt -ffunction-sections -Wno-ignored-attributes)

add_library(gpuleak_runtime STATIC
  meters/device_meter.cpp meters/host_meter.cpp meters/nvml.cpp meters/probe.cpp
  process/identity.cpp process/modules.cpp record/recorder.cpp record/this_thread.cpp
  record/young_objects.cpp sink/fold.cpp sink/trace_file.cpp
  stacks/capture.cpp stacks/native_walker.cpp stacks/python_lines.cpp stacks/python_walker.cpp stacks/recipe.cpp
  stacks/stack_memo.cpp)
target_link_libraries(gpuleak_runtime PUBLIC gpuleak_ledger Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE gpuleak_guest gpuleak_cuda_headers)
