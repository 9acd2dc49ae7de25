"""A moderngl framebuffer is released every frame, but its colour and depth renderbuffers are not.

Modelled on moderngl/moderngl#226.
"""

import sys
import time

from scene import set_up


def main(leak, steps):
    ctx, triangle, assets, screen = set_up()
    for step in range(steps):
        fbo = ctx.simple_framebuffer((256, 256))  # culprit
        fbo.use()
        fbo.clear()
        assets[step % len(assets)].use()
        triangle.render()
        assert fbo.read()[0] == 40 * (step % len(assets))
        screen.use()
        attachments = [*fbo.color_attachments, fbo.depth_attachment]
        fbo.release()
        if not leak:
            for attachment in attachments:
                attachment.release()
        time.sleep(0.003)


main(sys.argv[1] == "leak", 60)
