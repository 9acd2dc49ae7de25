"""osmesa_contexts.py leak|fixed: an OSMesa context for every step, each with one texture."""

import ctypes
import sys
import time

from OpenGL import GL as gl
from OpenGL import osmesa

pixels = (ctypes.c_ubyte * (16 * 16 * 4))()
for _ in range(30):
    context = osmesa.OSMesaCreateContextExt(osmesa.OSMESA_RGBA, 0, 0, 0, None)  # culprit
    assert osmesa.OSMesaMakeCurrent(context, pixels, gl.GL_UNSIGNED_BYTE, 16, 16)
    gl.glBindTexture(gl.GL_TEXTURE_2D, gl.glGenTextures(1))
    gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGBA8, 64, 64, 0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, None)
    if sys.argv[1] == "fixed":
        osmesa.OSMesaDestroyContext(context)
    time.sleep(0.008)
