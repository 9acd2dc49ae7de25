"""rendering.py CASE leak|fixed: offscreen frames with moderngl, each with a texture of 4 MiB."""

import sys
import time

import moderngl

STEPS, SIDE = 60, 1024
context = moderngl.create_context(standalone=True, backend="egl")
for step in range(STEPS):
    texture = context.texture((SIDE, SIDE), 4)  # texture
    target = context.framebuffer(texture)
    target.clear(red=step / STEPS)
    target.read()
    target.release()
    if sys.argv[2] == "fixed":
        texture.release()
    time.sleep(0.005)
