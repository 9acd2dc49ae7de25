// Binds, and the attachments by which one GL object keeps another alive after it has been deleted.
#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

using enum Resource;

constexpr uint32_t kElementSlot = GL_ELEMENT_ARRAY_BUFFER;
constexpr uint32_t kStorageSlot = 0;

void attach(GLuint container, GLenum attachment, Resource resource, GLuint name) {
  if (attachment != GL_DEPTH_STENCIL_ATTACHMENT)
    return GlCall::hold(framebuffer, container, attachment, resource, name);
  GlCall::hold(framebuffer, container, GL_DEPTH_ATTACHMENT, resource, name);
  GlCall::hold(framebuffer, container, GL_STENCIL_ATTACHMENT, resource, name);
}

constexpr auto kAttachesTexture = [](GlCall& call, GLenum target, GLenum attachment, GLuint name) {
  attach(call.bound().framebuffer(target), attachment, texture, name);
};
template <Resource kResource>
constexpr auto kAttachesWithTarget = [](GlCall& call, GLenum target, GLenum attachment, GLenum, GLuint name) {
  attach(call.bound().framebuffer(target), attachment, kResource, name);
};
constexpr auto kAttachesTextureByName = [](GlCall&, GLuint container, GLenum attachment, GLuint name) {
  attach(container, attachment, texture, name);
};
template <Resource kResource>
constexpr auto kAttachesWithTargetByName = [](GlCall&, GLuint container, GLenum attachment, GLenum, GLuint name) {
  attach(container, attachment, kResource, name);
};

constexpr auto kPointsAttribute = [](GlCall& call, GLuint index) {
  call.hold(vertex_array, call.bound().vertex_array(), index, buffer, call.bound().buffer(GL_ARRAY_BUFFER));
};
constexpr auto kBindsIndexed = [](GlCall& call, GLenum target, GLuint, GLuint name) {
  call.bound().bind_buffer(target, name);
};
constexpr auto kViewsBuffer = [](GlCall& call, GLenum target, GLenum, GLuint name) {
  call.hold(texture, call.bound().texture(target), kStorageSlot, buffer, name);
};
constexpr auto kViewsBufferByName = [](GlCall& call, GLuint view, GLenum, GLuint name) {
  call.hold(texture, view, kStorageSlot, buffer, name);
};

}  // namespace

GL_HOOK(glActiveTexture, [](GlCall& call, GLenum unit) { call.bound().activate_unit(unit); });
GL_ALIAS(glActiveTexture, ARB);
GL_HOOK(glBindTexture, [](GlCall& call, GLenum target, GLuint name) { call.bound().bind_texture(target, name); });
GL_ALIAS(glBindTexture, EXT);
GL_HOOK(glBindTextureUnit,
        [](GlCall& call, GLuint unit, GLuint name) { call.bound().bind_texture_to_unit(unit, name); });

GL_HOOK(glBindBuffer, [](GlCall& call, GLenum target, GLuint name) {
  if (target == GL_ELEMENT_ARRAY_BUFFER)
    call.hold(vertex_array, call.bound().vertex_array(), kElementSlot, buffer, name);
  call.bound().bind_buffer(target, name);
});
GL_ALIAS(glBindBuffer, ARB);
GL_HOOK(glBindBufferBase, kBindsIndexed);
GL_HOOK(glBindBufferRange, kBindsIndexed);

GL_HOOK(glBindRenderbuffer, [](GlCall& call, GLenum, GLuint name) { call.bound().renderbuffer = name; });
GL_ALIAS(glBindRenderbuffer, EXT);
GL_ALIAS(glBindRenderbuffer, OES);
GL_HOOK(glBindFramebuffer, [](GlCall& call, GLenum target, GLuint name) {
  if (target != GL_READ_FRAMEBUFFER) call.bound().draw_framebuffer = name;
  if (target != GL_DRAW_FRAMEBUFFER) call.bound().read_framebuffer = name;
});
GL_ALIAS(glBindFramebuffer, EXT);
GL_ALIAS(glBindFramebuffer, OES);
GL_HOOK(glBindVertexArray, [](GlCall& call, GLuint name) { call.bound().bind_vertex_array(name); });
GL_ALIAS(glBindVertexArray, OES);
GL_ALIAS(glBindVertexArray, APPLE);

GL_HOOK(glFramebufferTexture, kAttachesTexture);
GL_ALIAS(glFramebufferTexture, ARB);
GL_ALIAS(glFramebufferTexture, EXT);
GL_ALIAS(glFramebufferTexture, OES);
GL_HOOK(glFramebufferTextureLayer, kAttachesTexture);
GL_ALIAS(glFramebufferTextureLayer, EXT);
GL_HOOK(glFramebufferTexture1D, kAttachesWithTarget<texture>);
GL_HOOK(glFramebufferTexture2D, kAttachesWithTarget<texture>);
GL_ALIAS(glFramebufferTexture2D, EXT);
GL_ALIAS(glFramebufferTexture2D, OES);
GL_HOOK(glFramebufferTexture3D, kAttachesWithTarget<texture>);
GL_HOOK(glFramebufferRenderbuffer, kAttachesWithTarget<renderbuffer>);
GL_ALIAS(glFramebufferRenderbuffer, EXT);
GL_ALIAS(glFramebufferRenderbuffer, OES);
GL_HOOK(glNamedFramebufferTexture, kAttachesTextureByName);
GL_ALIAS(glNamedFramebufferTexture, EXT);
GL_HOOK(glNamedFramebufferTextureLayer, kAttachesTextureByName);
GL_HOOK(glNamedFramebufferTexture2DEXT, kAttachesWithTargetByName<texture>);
GL_HOOK(glNamedFramebufferRenderbuffer, kAttachesWithTargetByName<renderbuffer>);
GL_ALIAS(glNamedFramebufferRenderbuffer, EXT);

GL_HOOK(glVertexAttribPointer, kPointsAttribute);
GL_ALIAS(glVertexAttribPointer, ARB);
GL_HOOK(glVertexAttribIPointer, kPointsAttribute);
GL_HOOK(glVertexAttribLPointer, kPointsAttribute);
GL_HOOK(glBindVertexBuffer, [](GlCall& call, GLuint index, GLuint name) {
  call.hold(vertex_array, call.bound().vertex_array(), index, buffer, name);
});
GL_HOOK(glVertexArrayVertexBuffer, [](GlCall& call, GLuint container, GLuint index, GLuint name) {
  call.hold(vertex_array, container, index, buffer, name);
});
GL_HOOK(glVertexArrayElementBuffer, [](GlCall& call, GLuint container, GLuint name) {
  call.hold(vertex_array, container, kElementSlot, buffer, name);
});

GL_HOOK(glTexBuffer, kViewsBuffer);
GL_HOOK(glTexBufferRange, kViewsBuffer);
GL_HOOK(glTextureBuffer, kViewsBufferByName);
GL_HOOK(glTextureBufferRange, kViewsBufferByName);
GL_HOOK(glTextureView, [](GlCall& call, GLuint view, GLenum, GLuint original) {
  call.hold(texture, view, kStorageSlot, texture, original);
});

GL_HOOK(glAttachShader,
        [](GlCall& call, GLuint container, GLuint name) { call.hold(program, container, name, shader, name); });
GL_HOOK(glDetachShader,
        [](GlCall& call, GLuint container, GLuint name) { call.detach(program, container, shader, name); });

}  // namespace gpuleak
