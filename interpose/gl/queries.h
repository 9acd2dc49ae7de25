// Questions to the current context's driver. Each is asked only where the context's version and state make it valid,
// so none raises an error or a debug message, and glGetError is never called. A question can stall a threaded driver,
// so they are for what is new or in doubt.
#pragma once

#include <optional>

#include "format/resource.h"
#include "interpose/gl/formats.h"

namespace gpuleak {

struct StoredImage {
  GLsizei width = 0, height = 0, depth = 0;
  std::optional<GLsizei> samples;
  bool is_immutable = false;
  std::optional<TexelBlock> block;  // if the driver tells
};

// Zeroed memory answers nothing. So does each function where the context cannot be asked.
class Queries {
 public:
  using Resolver = void* (*)(const char* name);

  // Once for each context, while it is current.
  void load(Resolver resolve);
  bool is_loaded() const { return is_loaded_; }

  bool has(Since since) const { return version_ >= (is_es_ ? since.es : since.desktop); }
  bool is_es() const { return is_es_; }
  bool has_lists() const { return !is_es_ && (is_compatible_ || version_ < 32); }

  std::optional<GLuint> bound(const Target& target) const;
  std::optional<bool> exists(Resource resource, GLuint name) const;

  // With `name` 0, these are about what is bound to the target, and something must be.
  std::optional<StoredImage> texture_image(GLuint name, GLenum target, GLint level) const;
  std::optional<StoredImage> renderbuffer_image(GLuint name) const;
  std::optional<uint64_t> buffer_bytes(GLuint name, GLenum target) const;

 private:
  GLint integer(GLenum name) const;
  bool can_have_level(GLenum target, GLint level) const;

  bool is_loaded_, is_es_, is_compatible_;
  uint8_t version_;
  decltype(&glGetIntegerv) get_integer_;
  decltype(&glIsTexture) is_texture_, is_buffer_, is_renderbuffer_, is_framebuffer_, is_program_, is_query_;
  decltype(&glGetTexLevelParameteriv) get_level_, get_named_level_;
  decltype(&glGetTexParameteriv) get_texture_, get_named_texture_, get_renderbuffer_, get_named_renderbuffer_;
  decltype(&glGetBufferParameteri64v) get_buffer_, get_named_buffer_;
};

// Whether this thread has a context, even one that was made current unseen. EGL's own way of asking would clear the
// error that eglGetError is about to return.
bool thread_has_gl_context();

inline constexpr Target kRenderbufferTarget{GL_RENDERBUFFER, GL_RENDERBUFFER_BINDING, {30, 20}};
inline constexpr Target kVertexArrayTarget{GL_VERTEX_ARRAY, GL_VERTEX_ARRAY_BINDING, {30, 30}};

}  // namespace gpuleak
