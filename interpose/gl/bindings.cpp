#include "interpose/gl/bindings.h"

#include <algorithm>
#include <atomic>

namespace gpuleak {
namespace {

constexpr size_t kElements = buffer_slot(GL_ELEMENT_ARRAY_BUFFER);

std::atomic<bool> any_list_binds;

}  // namespace

GLuint Bindings::recall(GLuint& binding, const Target& target) {
  if (binding == kUnknown) binding = driver.bound(target).value_or(0);
  return binding;
}

void Bindings::note_list_that_binds() {
  if (list_mode != GL_NONE) any_list_binds.store(true, std::memory_order_relaxed);
}

bool Bindings::lists_bind() { return any_list_binds.load(std::memory_order_relaxed); }

GLuint Bindings::texture(GLenum target) {
  const size_t slot = texture_slot(target);
  if (lists_bind()) textures_[slot] = kUnknown;
  return slot == 0 ? 0 : recall(textures_[slot], kTextureTargets[slot]);
}

void Bindings::unbind_texture(GLuint name) { std::ranges::replace(textures_, name, 0U); }

GLuint Bindings::buffer(GLenum target) {
  const size_t slot = buffer_slot(target);
  return slot == 0 ? 0 : recall(buffers_[slot], kBufferTargets[slot]);
}

void Bindings::bind_buffer(GLenum target, GLuint name) {
  if (target == GL_ELEMENT_ARRAY_BUFFER) return set_element_buffer(vertex_array(), name);
  buffers_[buffer_slot(target)] = name;
}

void Bindings::unbind_buffer(GLuint name) {
  if (buffers_[kElements] == name) set_element_buffer(vertex_array(), 0);
  std::ranges::replace(buffers_, name, 0U);
}

GLuint Bindings::vertex_array() { return recall(vertex_array_, kVertexArrayTarget); }

void Bindings::bind_vertex_array(GLuint name) {
  vertex_array_ = name;
  const Pair& entry = element_buffers_[name % kRemembered];
  buffers_[kElements] = entry.name == name ? entry.value : kUnknown;
}

void Bindings::forget_vertex_array() {
  vertex_array_ = kUnknown;
  set_element_buffer(vertex_array(), kUnknown);
}

void Bindings::set_element_buffer(GLuint vertex_array, GLuint name) {
  element_buffers_[vertex_array % kRemembered] = {vertex_array, name};
  if (vertex_array == vertex_array_) buffers_[kElements] = name;
}

}  // namespace gpuleak
