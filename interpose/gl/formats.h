// How many bytes GL images take.
#pragma once

#include "interpose/gl/api.h"

namespace gpuleak {

// The smallest unit of an image: one texel, or one compressed block.
struct TexelBlock {
  uint8_t bytes, width = 1, height = 1;
};

// Padded to a power of two, as drivers store texels. Three floats are not.
TexelBlock texel_of_bits(unsigned bits);

// By the format's name, for where the driver cannot be asked. `type` decides only for the unsized formats.
TexelBlock texel_block(GLenum internal_format, GLenum type = GL_UNSIGNED_BYTE);

uint64_t surface_pixel_bytes(unsigned colour_bits, unsigned depth_and_stencil_bits, unsigned samples);

struct Image {
  GLenum target;
  TexelBlock block;
  GLsizei width, height = 1, depth = 1;

  uint64_t bytes() const;

  // With the smaller levels below it, up to `levels` in all.
  uint64_t bytes_with_mipmaps(GLsizei levels = INT32_MAX) const;
};

}  // namespace gpuleak
