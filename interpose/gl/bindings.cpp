#include "interpose/gl/bindings.h"

#include <algorithm>

namespace gpuleak {
namespace {

// Both give 0 for an unknown target, and that slot is never written.
template <GLenum... kTargets>
size_t slot_among(GLenum target) {
  size_t slot = 0;
  return ((++slot, target == kTargets) || ...) ? slot : 0;
}

size_t texture_slot(GLenum target) {
  return slot_among<GL_TEXTURE_2D, GL_TEXTURE_CUBE_MAP, GL_TEXTURE_2D_ARRAY, GL_TEXTURE_3D, GL_TEXTURE_1D,
                    GL_TEXTURE_1D_ARRAY, GL_TEXTURE_RECTANGLE, GL_TEXTURE_CUBE_MAP_ARRAY, GL_TEXTURE_BUFFER,
                    GL_TEXTURE_2D_MULTISAMPLE, GL_TEXTURE_2D_MULTISAMPLE_ARRAY>(
      is_cube_face(target) ? GL_TEXTURE_CUBE_MAP : target);
}

size_t buffer_slot(GLenum target) {
  return slot_among<GL_ARRAY_BUFFER, GL_ELEMENT_ARRAY_BUFFER, GL_UNIFORM_BUFFER, GL_SHADER_STORAGE_BUFFER,
                    GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER, GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER,
                    GL_TEXTURE_BUFFER, GL_TRANSFORM_FEEDBACK_BUFFER, GL_DRAW_INDIRECT_BUFFER,
                    GL_DISPATCH_INDIRECT_BUFFER, GL_ATOMIC_COUNTER_BUFFER, GL_QUERY_BUFFER, GL_PARAMETER_BUFFER>(
      target);
}

}  // namespace

GLuint Bindings::texture(GLenum target) const { return textures_[unit_][texture_slot(target)]; }

void Bindings::bind_texture(GLenum target, GLuint name) {
  if (const size_t slot = texture_slot(target)) textures_[unit_][slot] = name;
  remember_target(name, target);
}

void Bindings::bind_texture_to_unit(GLuint unit, GLuint name) {
  if (unit >= kUnits) return;
  highest_unit_ = std::max(highest_unit_, unit);
  if (name == 0) textures_[unit] = {};
  if (const size_t slot = texture_slot(target_of(name))) textures_[unit][slot] = name;
}

void Bindings::activate_unit(GLenum unit) {
  if (unit - GL_TEXTURE0 < kUnits) highest_unit_ = std::max(highest_unit_, unit_ = unit - GL_TEXTURE0);
}

void Bindings::forget_texture(GLuint name) {
  for (uint32_t unit = 0; unit <= highest_unit_; ++unit) std::ranges::replace(textures_[unit], name, 0U);
}

void Bindings::remember_target(GLuint texture, GLenum target) {
  if (texture != 0) texture_targets_[texture % kRemembered] = {texture, target};
}

GLenum Bindings::target_of(GLuint texture) const {
  const Pair& entry = texture_targets_[texture % kRemembered];
  return entry.name == texture ? entry.value : GL_NONE;
}

GLuint Bindings::buffer(GLenum target) const { return buffers_[buffer_slot(target)]; }

void Bindings::bind_buffer(GLenum target, GLuint name) {
  if (const size_t slot = buffer_slot(target)) buffers_[slot] = name;
  if (target == GL_ELEMENT_ARRAY_BUFFER) element_buffers_[vertex_array_ % kRemembered] = {vertex_array_, name};
}

void Bindings::forget_buffer(GLuint name) {
  if (buffer(GL_ELEMENT_ARRAY_BUFFER) == name) bind_buffer(GL_ELEMENT_ARRAY_BUFFER, 0);
  std::ranges::replace(buffers_, name, 0U);
}

void Bindings::bind_vertex_array(GLuint name) {
  vertex_array_ = name;
  const Pair& entry = element_buffers_[name % kRemembered];
  buffers_[buffer_slot(GL_ELEMENT_ARRAY_BUFFER)] = entry.name == name ? entry.value : 0;
}

}  // namespace gpuleak
