"""storage.py leak|fixed: gives an object its storage in every way, every step. Prints what each case should hold."""

import json
import sys
import time

from OpenGL import GL as gl
from OpenGL.GL.EXT.texture_compression_s3tc import GL_COMPRESSED_RGB_S3TC_DXT1_EXT as DXT1
from OpenGL.raw.GL.VERSION.GL_1_3 import glCompressedTexImage2D
from pyopengl_context import create_context, make_current

STEPS = 50
NO_PIXELS = (0, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, None)
RGBA8, FLAT, CUBE, LAYERS = gl.GL_RGBA8, gl.GL_TEXTURE_2D, gl.GL_TEXTURE_CUBE_MAP, gl.GL_TEXTURE_2D_ARRAY
SAMPLED, SAMPLED_LAYERS = gl.GL_TEXTURE_2D_MULTISAMPLE, gl.GL_TEXTURE_2D_MULTISAMPLE_ARRAY
SQUARE = 16 * 16 * 4
MIPMAPPED = (16 * 16 + 8 * 8 + 4 * 4 + 2 * 2 + 1) * 4


def images(target, *shapes):
    for level, side in shapes:
        gl.glTexImage2D(target, level, RGBA8, side, side, *NO_PIXELS)


def faces():
    for face in range(6):
        images(gl.GL_TEXTURE_CUBE_MAP_POSITIVE_X + face, (0, 16))


def on_another_unit(name):
    gl.glBindTexture(FLAT, 0)
    gl.glActiveTexture(gl.GL_TEXTURE3)
    gl.glBindTexture(FLAT, name)
    gl.glActiveTexture(gl.GL_TEXTURE0)
    gl.glBindTexture(FLAT, 0)
    gl.glActiveTexture(gl.GL_TEXTURE3)
    images(FLAT, (0, 16))
    gl.glActiveTexture(gl.GL_TEXTURE0)


# case: (target, bytes, how the new object, which is bound there, gets them)
TEXTURES = {
    "image_1d": (gl.GL_TEXTURE_1D, 64, lambda _: gl.glTexImage1D(gl.GL_TEXTURE_1D, 0, RGBA8, 16, *NO_PIXELS)),
    "image_2d": (FLAT, SQUARE, lambda _: images(FLAT, (0, 16))),
    "image_3d": (
        gl.GL_TEXTURE_3D,
        5 * SQUARE,
        lambda _: gl.glTexImage3D(gl.GL_TEXTURE_3D, 0, RGBA8, 16, 16, 5, *NO_PIXELS),
    ),
    "respecified": (FLAT, SQUARE, lambda _: images(FLAT, (0, 64), (0, 16))),
    "two_levels": (FLAT, SQUARE + SQUARE // 4, lambda _: images(FLAT, (0, 16), (1, 8))),
    "generated_mipmaps": (FLAT, MIPMAPPED, lambda _: (images(FLAT, (0, 16)), gl.glGenerateMipmap(FLAT))),
    "cube_faces": (CUBE, 6 * SQUARE, lambda _: faces()),
    "cube_mipmaps": (CUBE, 6 * MIPMAPPED, lambda _: (faces(), gl.glGenerateMipmap(CUBE))),
    "another_unit": (FLAT, SQUARE, on_another_unit),
    "unsized_format": (FLAT, SQUARE, lambda _: gl.glTexImage2D(FLAT, 0, gl.GL_RGBA, 16, 16, *NO_PIXELS)),
    "compressed": (FLAT, 200, lambda _: glCompressedTexImage2D(FLAT, 0, DXT1, 18, 18, 0, 200, None)),
    "storage_mipmaps": (FLAT, MIPMAPPED, lambda _: gl.glTexStorage2D(FLAT, 5, RGBA8, 16, 16)),
    "storage_cube": (CUBE, 6 * MIPMAPPED, lambda _: gl.glTexStorage2D(CUBE, 5, RGBA8, 16, 16)),
    "storage_layers": (LAYERS, 3 * MIPMAPPED, lambda _: gl.glTexStorage3D(LAYERS, 5, RGBA8, 16, 16, 3)),
    "storage_volume": (
        gl.GL_TEXTURE_3D,
        (64 + 8 + 1) * 4,
        lambda _: gl.glTexStorage3D(gl.GL_TEXTURE_3D, 3, RGBA8, 4, 4, 4),
    ),
    "storage_float": (FLAT, 4 * SQUARE, lambda _: gl.glTexStorage2D(FLAT, 1, gl.GL_RGBA32F, 16, 16)),
    "storage_red": (FLAT, SQUARE // 4, lambda _: gl.glTexStorage2D(FLAT, 1, gl.GL_R8, 16, 16)),
    "storage_bptc": (FLAT, 256, lambda _: gl.glTexStorage2D(FLAT, 1, gl.GL_COMPRESSED_RGBA_BPTC_UNORM, 16, 16)),
    "samples": (SAMPLED, 4 * SQUARE, lambda _: gl.glTexImage2DMultisample(SAMPLED, 4, RGBA8, 16, 16, True)),
    "sampled_layers": (
        SAMPLED_LAYERS,
        8 * SQUARE,
        lambda _: gl.glTexStorage3DMultisample(SAMPLED_LAYERS, 4, RGBA8, 16, 16, 2, True),
    ),
    "direct_cube": (CUBE, 6 * SQUARE, lambda name: gl.glTextureStorage2D(name, 1, RGBA8, 16, 16)),
    "direct_layers": (LAYERS, 3 * MIPMAPPED, lambda name: gl.glTextureStorage3D(name, 5, RGBA8, 16, 16, 3)),
    "direct_samples": (
        SAMPLED,
        4 * SQUARE,
        lambda name: gl.glTextureStorage2DMultisample(name, 4, RGBA8, 16, 16, True),
    ),
}
ARRAY, ELEMENTS = gl.GL_ARRAY_BUFFER, gl.GL_ELEMENT_ARRAY_BUFFER
BUFFERS = {
    "buffer_data": (ARRAY, 1000, lambda _: gl.glBufferData(ARRAY, 1000, None, gl.GL_STATIC_DRAW)),
    "buffer_elements": (ELEMENTS, 2000, lambda _: gl.glBufferData(ELEMENTS, 2000, None, gl.GL_STATIC_DRAW)),
    "buffer_storage": (ARRAY, 3000, lambda _: gl.glBufferStorage(ARRAY, 3000, None, 0)),
    "direct_buffer_data": (ARRAY, 4000, lambda name: gl.glNamedBufferData(name, 4000, None, gl.GL_STATIC_DRAW)),
    "direct_buffer_storage": (ARRAY, 5000, lambda name: gl.glNamedBufferStorage(name, 5000, None, 0)),
}
RENDER = gl.GL_RENDERBUFFER
RENDERBUFFERS = {
    "depth_stencil": (RENDER, SQUARE, lambda _: gl.glRenderbufferStorage(RENDER, gl.GL_DEPTH24_STENCIL8, 16, 16)),
    "render_samples": (RENDER, 4 * SQUARE, lambda _: gl.glRenderbufferStorageMultisample(RENDER, 4, RGBA8, 16, 16)),
    "direct_render": (RENDER, 2 * SQUARE, lambda name: gl.glNamedRenderbufferStorage(name, gl.GL_RGBA16F, 16, 16)),
}
FAMILIES = [
    ("texture", TEXTURES, gl.glGenTextures, gl.glBindTexture, gl.glDeleteTextures),
    ("buffer", BUFFERS, gl.glGenBuffers, gl.glBindBuffer, gl.glDeleteBuffers),
    ("renderbuffer", RENDERBUFFERS, gl.glGenRenderbuffers, gl.glBindRenderbuffer, gl.glDeleteRenderbuffers),
]


def main(leak):
    make_current(create_context())
    cases = [(case, resource, *row, *calls) for resource, rows, *calls in FAMILIES for case, row in rows.items()]
    for _ in range(STEPS):
        for case, _, target, _, give_storage, generate, bind, delete in cases:
            name = as_if_from(case, generate)
            bind(target, name)
            give_storage(name)
            if not leak:
                delete(1, [name])
        time.sleep(0.004)
    print(json.dumps({case: [resource, STEPS, STEPS * size] for case, resource, _, size, *_ in cases}))


def as_if_from(case, generate):
    """A file name for each case makes each a finding of its own."""
    return int(eval(compile("generate(1)", f"{case}.py", "eval"), {"generate": generate}))


main(sys.argv[1] == "leak")
