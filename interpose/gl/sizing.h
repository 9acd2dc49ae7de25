// What a storage call really stored. The driver is asked the first time that a context sees a request. After that, the
// same request for a resizable object is taken as granted, unless it is large enough to run out of memory.
#pragma once

#include "interpose/gl/gl_call.h"

namespace gpuleak {

struct ImageRequest {
  GLuint name;  // 0 for what is bound to the target
  GLenum target, format;
  GLsizei width, height = 1, depth = 1;
  GLint level = 0;
  GLsizei levels = 0;  // of immutable storage
  GLsizei samples = 0;
  GLenum type = GL_UNSIGNED_BYTE;
  GLint border = 0;
  GLuint pixels = 0;  // their format, or the size of compressed ones
};

void size_texture(GlCall& call, const ImageRequest& request);
void size_renderbuffer(GlCall& call, const ImageRequest& request);

// `use` is the usage hint, or the flags of immutable storage.
void size_buffer(GlCall& call, GLuint name, GLenum target, GLsizeiptr bytes, GLuint use, bool is_immutable);

}  // namespace gpuleak
