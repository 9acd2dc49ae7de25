"""The one-time set-up that the moderngl programs share."""

from array import array

import moderngl

VERTEX = """#version 330
in vec2 position;
out vec2 uv;
void main() { uv = position * 0.5 + 0.5; gl_Position = vec4(position, 0, 1); }"""
FRAGMENT = """#version 330
uniform sampler2D image;
in vec2 uv;
out vec4 colour;
void main() { colour = texture(image, uv); }"""


def set_up():
    ctx = moderngl.create_context(standalone=True, backend="egl")
    program = ctx.program(vertex_shader=VERTEX, fragment_shader=FRAGMENT)
    corners = ctx.buffer(array("f", [-1, -1, 3, -1, -1, 3]))
    triangle = ctx.vertex_array(program, corners, "position")
    assets = [ctx.texture((256, 256), 4, bytes([40 * i]) * (256 * 256 * 4)) for i in range(6)]
    screen = ctx.simple_framebuffer((128, 128))
    screen.use()
    for asset in assets:
        asset.use()
        triangle.render()
    screen.read()
    return ctx, triangle, assets, screen
