// What is bound in one GL context. Storage calls name a target, not an object, and asking GL which object that is could
// raise an error or stall a threaded driver.
#pragma once

#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <GL/glext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuleak {

// Zeroed memory is a new context's state.
class Bindings {
 public:
  // Targets that hold no storage of the program's, such as proxies, read as 0.
  GLuint texture(GLenum target) const;
  void bind_texture(GLenum target, GLuint name);
  void bind_texture_to_unit(GLuint unit, GLuint name);
  void activate_unit(GLenum unit);
  void forget_texture(GLuint name);

  // Direct state access gives a texture's target only when it is created.
  void remember_target(GLuint texture, GLenum target);
  GLenum target_of(GLuint texture) const;

  GLuint buffer(GLenum target) const;
  void bind_buffer(GLenum target, GLuint name);
  void forget_buffer(GLuint name);

  void bind_vertex_array(GLuint name);
  GLuint vertex_array() const { return vertex_array_; }

  GLuint framebuffer(GLenum target) const {
    return target == GL_READ_FRAMEBUFFER ? read_framebuffer : draw_framebuffer;
  }

  GLuint draw_framebuffer, read_framebuffer, renderbuffer, program;
  bool program_is_deleted;

 private:
  struct Pair {
    GLuint name, value;
  };
  static constexpr size_t kTextureTargets = 11, kBufferTargets = 15, kUnits = 256, kRemembered = 1024;

  GLuint vertex_array_;
  uint32_t unit_, highest_unit_;
  std::array<GLuint, kBufferTargets + 1> buffers_;
  std::array<std::array<GLuint, kTextureTargets + 1>, kUnits> textures_;
  std::array<Pair, kRemembered> element_buffers_;  // part of each vertex array's state
  std::array<Pair, kRemembered> texture_targets_;
};

constexpr bool is_cube_face(GLenum target) {
  return target >= GL_TEXTURE_CUBE_MAP_POSITIVE_X && target <= GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
}

}  // namespace gpuleak
