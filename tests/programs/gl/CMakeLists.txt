# Each program chooses the library that its GL calls, and offscreen's, go to.
add_library(offscreen STATIC offscreen.c)
target_include_directories(offscreen PUBLIC .)
target_link_libraries(offscreen PUBLIC EGL Threads::Threads)

function(gl_program source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE offscreen ${ARGN})
endfunction()

gl_program(egl_thread_exit_current.c GLESv2)
gl_program(gl_delete_no_context.cpp GLESv2)
gl_program(gl_fbo_pins_texture.c OpenGL)
gl_program(gl_fence_sync.c GLESv2)
gl_program(ok_buffer_regrow.c GLESv2)
gl_program(ok_context_handoff.c GLESv2)

# The demo builds this folder too, and does not install libepoxy.
find_library(epoxy_library epoxy)
if(epoxy_library)
  gl_program(gl_through_epoxy.c GLESv2 ${epoxy_library})
endif()

add_executable(glx_contexts glx_contexts.c)
target_link_libraries(glx_contexts PRIVATE offscreen GL X11)
