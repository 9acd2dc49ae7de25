// How many bytes GL images take.
#pragma once

#include "interpose/gl/bindings.h"

namespace gpuleak {

// The smallest unit of an image: one texel, or one compressed block.
struct TexelBlock {
  uint8_t bytes, width = 1, height = 1;
};

// `type` decides only for the unsized formats.
TexelBlock texel_block(GLenum internal_format, GLenum type = GL_UNSIGNED_BYTE);

struct Image {
  GLenum target;
  TexelBlock block;
  GLsizei width, height = 1, depth = 1;

  uint64_t bytes() const;

  // With the smaller levels below it, up to `levels` in all.
  uint64_t bytes_with_mipmaps(GLsizei levels = INT32_MAX) const;
};

}  // namespace gpuleak
