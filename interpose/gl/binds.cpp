// The calls that change what is bound. Outside the core profile, binding a name that is not in use makes the object.
#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

using enum Resource;

constexpr auto kChangesTextures = [](GlCall& call) {
  call.bound().note_list_that_binds();
  call.bound().forget_textures();
};
constexpr auto kBindsIndexed = [](GlCall& call, GLenum target, GLuint, GLuint name) {
  if (call.use_name(buffer, name)) call.bound().bind_buffer(target, name);
};
template <Resource kResource>
constexpr auto kBindsFramebuffer = [](GlCall& call, GLenum target, GLuint name) {
  if (!call.use_name(kResource, name)) return;
  if (target != GL_READ_FRAMEBUFFER) call.bound().draw_framebuffer = name;
  if (target != GL_DRAW_FRAMEBUFFER) call.bound().read_framebuffer = name;
};

void use_texture(GlCall& call, GLenum target, GLuint name) {
  if (call.use_name(texture, name) && name != 0 && call.names().target_of(name) == GL_NONE)
    call.names().set_target(name, target);
}

}  // namespace

GL_HOOK(glBindTexture, [](GlCall& call, GLenum target, GLuint name) {
  if (call.bound().list_mode != GL_NONE) return kChangesTextures(call);
  use_texture(call, target, name);
  // A texture cannot move to another target.
  if (name == 0 || call.names().target_of(name) == target) return call.bound().bind_texture(target, name);
  call.bound().forget_textures();
});
GL_ALIAS(glBindTexture, EXT);
GL_HOOK(glBindMultiTextureEXT, [](GlCall& call, GLenum, GLenum target, GLuint name) {
  use_texture(call, target, name);
  kChangesTextures(call);
});
GL_HOOK(glActiveTexture, kChangesTextures);
GL_ALIAS(glActiveTexture, ARB);
GL_HOOK(glBindTextureUnit, kChangesTextures);
GL_HOOK(glBindTextures, kChangesTextures);
GL_HOOK(glPopAttrib, kChangesTextures);

GL_HOOK(glBindBuffer, [](GlCall& call, GLenum target, GLuint name) {
  if (!call.use_name(buffer, name)) return;
  if (target == GL_ELEMENT_ARRAY_BUFFER)
    call.hold(vertex_array, call.bound().vertex_array(), kElementSlot, buffer, name);
  call.bound().bind_buffer(target, name);
});
GL_ALIAS(glBindBuffer, ARB);
GL_HOOK(glBindBufferBase, kBindsIndexed);
GL_ALIAS(glBindBufferBase, EXT);
GL_ALIAS(glBindBufferBase, NV);
GL_HOOK(glBindBufferRange, kBindsIndexed);
GL_ALIAS(glBindBufferRange, EXT);
GL_ALIAS(glBindBufferRange, NV);
GL_HOOK(glBindBufferOffsetEXT, kBindsIndexed);
GL_HOOK(glBindBufferOffsetNV, kBindsIndexed);
// Older versions keep the buffer binding in the transform feedback object.
GL_HOOK(glBindTransformFeedback, [](GlCall& call) { call.bound().forget_buffers(); });
GL_ALIAS(glBindTransformFeedback, NV);
GL_HOOK(glPopClientAttrib, [](GlCall& call) {
  call.bound().forget_buffers();
  call.bound().forget_vertex_array();
});

GL_HOOK(glBindRenderbuffer, [](GlCall& call, GLenum, GLuint name) {
  if (call.use_name(renderbuffer, name)) call.bound().renderbuffer = name;
});
GL_ALIAS(glBindRenderbuffer, EXT);
GL_ALIAS(glBindRenderbuffer, OES);
GL_HOOK(glBindFramebuffer, kBindsFramebuffer<framebuffer>);
GL_ALIAS(glBindFramebuffer, OES);
GL_HOOK(glBindFramebufferEXT, kBindsFramebuffer<shared_framebuffer>);
GL_HOOK(glBindVertexArray, [](GlCall& call, GLuint name) { call.bound().bind_vertex_array(name); });
GL_ALIAS(glBindVertexArray, OES);
GL_ALIAS(glBindVertexArray, APPLE);

GL_HOOK(glBindProgramARB, [](GlCall& call, GLenum, GLuint name) { call.use_name(assembly_program, name); });
GL_HOOK(glBindProgramNV, hook_glBindProgramARB::kMeaning);
GL_HOOK(glBeginQuery, [](GlCall& call, GLenum, GLuint name) { call.use_name(query, name); });
GL_ALIAS(glBeginQuery, ARB);

GL_HOOK(glNewList, [](GlCall& call, GLuint name, GLenum mode) {
  Bindings& bound = call.bound();
  if (name == 0 || bound.list_mode != GL_NONE || (mode != GL_COMPILE && mode != GL_COMPILE_AND_EXECUTE)) return;
  if (!bound.driver.has_lists()) return;
  bound.list_mode = mode;
  call.create_if_absent(display_list, name);
});
GL_HOOK(glEndList, [](GlCall& call) { call.bound().list_mode = GL_NONE; });

}  // namespace gpuleak
