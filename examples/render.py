"""Renders 60 frames offscreen, and leaks two renderbuffers in each. With --fixed it releases them."""

import sys
import time

import moderngl

ctx = moderngl.create_context(standalone=True, backend="egl")


def draw(frame):
    target = ctx.simple_framebuffer((512, 512))
    target.clear(red=frame / 60)
    image = target.read()
    attachments = [*target.color_attachments, target.depth_attachment]
    target.release()  # this leaves what is attached to it
    if "--fixed" in sys.argv:
        for attachment in attachments:
            attachment.release()
    return image


for frame in range(60):
    draw(frame)
    time.sleep(1 / 60)
