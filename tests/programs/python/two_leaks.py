"""two_leaks.py STEPS SIDE [more]: leaks a texture a step, and with `more` a buffer too, from another function."""

import os
import sys
import time

import gpuleak
import moderngl

context = moderngl.create_standalone_context(backend="egl")
steps, side = int(sys.argv[1]), int(sys.argv[2])


def upload():
    context.buffer(reserve=4096)


def draw():
    context.texture((side, side), 4)  # culprit


for _ in range(steps):
    draw()
    if "more" in sys.argv:
        upload()
    if "MARKS" in os.environ:
        gpuleak.step()
    time.sleep(0.004)
