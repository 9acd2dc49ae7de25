"""deletion.py CASE: sharing and deferred deletion. Each case leaves a known set of objects alive."""

import sys

from OpenGL import EGL
from OpenGL import GL as gl
from pyopengl_context import create_context, create_surface, display, make_current


def texture():
    name = gl.glGenTextures(1)
    gl.glBindTexture(gl.GL_TEXTURE_2D, name)
    gl.glTexStorage2D(gl.GL_TEXTURE_2D, 1, gl.GL_RGBA8, 16, 16)
    gl.glBindTexture(gl.GL_TEXTURE_2D, 0)
    return name


def framebuffer_with(name):
    framebuffer = gl.glGenFramebuffers(1)
    gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, framebuffer)
    gl.glFramebufferTexture2D(gl.GL_FRAMEBUFFER, gl.GL_COLOR_ATTACHMENT0, gl.GL_TEXTURE_2D, name, 0)
    return framebuffer


def deleted_in_a_sharing_context():
    name = texture()
    make_current(create_context(first))
    gl.glDeleteTextures(1, [name])


def deleted_in_an_unrelated_context():
    name = texture()
    make_current(create_context())
    gl.glDeleteTextures(1, [name])


def context_destroyed_while_shared():
    framebuffer_with(texture())
    make_current(create_context(first))
    EGL.eglDestroyContext(display, first)


def last_context_destroyed():
    framebuffer_with(texture())
    make_current(EGL.EGL_NO_CONTEXT)
    EGL.eglDestroyContext(display, first)


def context_destroyed_while_current():
    texture()
    EGL.eglDestroyContext(display, first)


def context_destroyed_then_released():
    context_destroyed_while_current()
    EGL.eglReleaseThread()


def display_terminated():
    texture()
    create_surface(16)
    make_current(EGL.EGL_NO_CONTEXT)
    EGL.eglTerminate(display)


def surface_destroyed_while_current():
    surface = create_surface(16)
    make_current(first, surface)
    EGL.eglDestroySurface(display, surface)


def surface_destroyed_then_released():
    surface_destroyed_while_current()
    make_current(first)


def deleted_while_its_framebuffer_is_bound():
    name = texture()
    framebuffer_with(name)
    gl.glDeleteTextures(1, [name])


def deleted_while_attached():
    name = texture()
    framebuffer = framebuffer_with(name)
    gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, 0)
    gl.glDeleteTextures(1, [name])
    return framebuffer


def deleted_then_its_framebuffer():
    gl.glDeleteFramebuffers(1, [deleted_while_attached()])


def buffer_deleted_while_in_a_vertex_array():
    gl.glBindVertexArray(gl.glGenVertexArrays(1))
    name = gl.glGenBuffers(1)
    gl.glBindBuffer(gl.GL_ELEMENT_ARRAY_BUFFER, name)
    gl.glBindVertexArray(0)
    gl.glDeleteBuffers(1, [name])


def shader_deleted_while_attached():
    program, shader = gl.glCreateProgram(), gl.glCreateShader(gl.GL_VERTEX_SHADER)
    gl.glAttachShader(program, shader)
    gl.glDeleteShader(shader)
    return program


def shader_deleted_then_its_program():
    gl.glDeleteProgram(shader_deleted_while_attached())


first = create_context()
make_current(first)
globals()[sys.argv[1]]()
