"""objects.py leak|fixed: makes one of every other kind of GL and EGL object a step, on a line marked with its kind."""

import ctypes
import sys
import time

from OpenGL import EGL
from OpenGL import GL as gl
from pyopengl_context import attributes, config, create_context, display, make_current


def make_objects(context):
    """Yields, for each object, the call that releases it and that call's arguments."""
    yield gl.glDeleteFramebuffers, 1, [gl.glGenFramebuffers(1)]  # gl framebuffer
    yield gl.glDeleteVertexArrays, 1, [gl.glGenVertexArrays(1)]  # gl vertex_array
    yield gl.glDeleteSamplers, 1, [gl.glGenSamplers(1)]  # gl sampler
    yield gl.glDeleteQueries, 1, gl.glGenQueries(1)  # gl query
    yield gl.glDeleteProgramPipelines, 1, [gl.glGenProgramPipelines(1)]  # gl program_pipeline
    yield gl.glDeleteTransformFeedbacks, 1, [gl.glGenTransformFeedbacks(1)]  # gl transform_feedback
    yield gl.glDeleteLists, gl.glGenLists(1), 1  # gl display_list
    yield gl.glDeleteProgram, gl.glCreateProgram()  # gl program
    yield gl.glDeleteShader, gl.glCreateShader(gl.GL_VERTEX_SHADER)  # gl shader
    yield gl.glDeleteSync, gl.glFenceSync(gl.GL_SYNC_GPU_COMMANDS_COMPLETE, 0)  # gl sync
    yield EGL.eglDestroySync, display, EGL.eglCreateSync(display, EGL.EGL_SYNC_FENCE, None)  # egl sync
    size = attributes(EGL.EGL_WIDTH, 32, EGL.EGL_HEIGHT, 32)
    yield EGL.eglDestroySurface, display, EGL.eglCreatePbufferSurface(display, config, size)  # egl surface
    source = gl.glGenRenderbuffers(1)
    gl.glBindRenderbuffer(gl.GL_RENDERBUFFER, source)
    gl.glRenderbufferStorage(gl.GL_RENDERBUFFER, gl.GL_RGBA8, 4, 4)
    handle = ctypes.c_void_p(int(source))
    image = EGL.eglCreateImage(display, context, EGL.EGL_GL_RENDERBUFFER, handle, None)  # egl image
    gl.glDeleteRenderbuffers(1, [source])
    yield EGL.eglDestroyImage, display, image


def main(leak):
    context = create_context()
    make_current(context)
    for _ in range(50):
        for release, *arguments in make_objects(context):
            if not leak:
                release(*arguments)
        time.sleep(0.004)


main(sys.argv[1] == "leak")
