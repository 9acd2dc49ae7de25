"""Not a leak. Dropped textures wait in moderngl's queue and are collected every 15 steps.

The run ends on the top of a tooth, one step before a collection.
Uses the context_gc mode; compare moderngl/moderngl#659.
"""

import time

from scene import set_up


def main(steps):
    ctx, triangle, _, screen = set_up()
    ctx.gc_mode = "context_gc"
    for step in range(steps):
        frame = ctx.texture((512, 512), 4, bytes([step % 256]) * (512 * 512 * 4))
        frame.use()
        triangle.render()
        screen.read()
        del frame
        if step % 15 == 14:
            ctx.gc()
        time.sleep(0.003)


main(134)
