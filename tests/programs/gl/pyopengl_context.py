"""EGL through PyOpenGL, which raises on any GL or EGL error. It needs PYOPENGL_PLATFORM=egl."""

from OpenGL import EGL

display = EGL.eglGetDisplay(EGL.EGL_DEFAULT_DISPLAY)
EGL.eglInitialize(display, None, None)
EGL.eglBindAPI(EGL.EGL_OPENGL_API)


def attributes(*values):
    return (EGL.EGLint * (len(values) + 1))(*values, EGL.EGL_NONE)


def choose_config():
    wanted = attributes(
        EGL.EGL_SURFACE_TYPE,
        EGL.EGL_PBUFFER_BIT,
        EGL.EGL_RENDERABLE_TYPE,
        EGL.EGL_OPENGL_BIT,
        EGL.EGL_RED_SIZE,
        8,
        EGL.EGL_ALPHA_SIZE,
        8,
    )
    configs = (EGL.EGLConfig * 1)()
    EGL.eglChooseConfig(display, wanted, configs, 1, EGL.EGLint())
    return configs[0]


config = choose_config()


def create_context(sharing_with=EGL.EGL_NO_CONTEXT):
    return EGL.eglCreateContext(display, config, sharing_with, None)


def create_surface(side):
    return EGL.eglCreatePbufferSurface(display, config, attributes(EGL.EGL_WIDTH, side, EGL.EGL_HEIGHT, side))


def make_current(context, surface=EGL.EGL_NO_SURFACE):
    EGL.eglMakeCurrent(display, surface, surface, context)
