// What is bound in one GL context. Storage calls name a target, not an object. The plain binds are followed; after any
// other call that can change a binding, it is forgotten, and the driver is asked if it is ever needed.
#pragma once

#include "interpose/gl/queries.h"

namespace gpuleak {

// Zeroed memory is a new context's state.
class Bindings {
 public:
  Queries driver;

  // Of the active unit. Targets that hold no storage of the program's, such as proxies, read as 0.
  GLuint texture(GLenum target);
  void bind_texture(GLenum target, GLuint name) { textures_[texture_slot(target)] = name; }
  void forget_textures() { textures_.fill(kUnknown); }
  void unbind_texture(GLuint name);

  GLuint buffer(GLenum target);
  void bind_buffer(GLenum target, GLuint name);
  void forget_buffers() { buffers_.fill(kUnknown); }
  void unbind_buffer(GLuint name);

  GLuint vertex_array();
  void bind_vertex_array(GLuint name);
  void forget_vertex_array();
  void set_element_buffer(GLuint vertex_array, GLuint name);

  GLuint framebuffer(GLenum target) const {
    return target == GL_READ_FRAMEBUFFER ? read_framebuffer : draw_framebuffer;
  }

  // A display list that changes texture bindings does so unseen, in any context that shares it.
  void note_list_that_binds();
  static bool lists_bind();

  GLuint draw_framebuffer, read_framebuffer, renderbuffer, program;
  bool program_is_deleted;
  GLenum list_mode;  // while a display list is being made

 private:
  struct Pair {
    GLuint name, value;
  };
  static constexpr GLuint kUnknown = UINT32_MAX;
  static constexpr size_t kRemembered = 1024;

  GLuint recall(GLuint& binding, const Target& target);

  GLuint vertex_array_;
  std::array<GLuint, kBufferTargets.size()> buffers_;
  std::array<GLuint, kTextureTargets.size()> textures_;
  std::array<Pair, kRemembered> element_buffers_;  // part of each vertex array's state
};

}  // namespace gpuleak
