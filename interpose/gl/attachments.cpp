// The attachments by which one GL object keeps another alive after it has been deleted.
#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

using enum Resource;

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
constexpr auto kViewsBuffer = [](GlCall& call, GLenum target, GLenum, GLuint name) {
  call.hold(texture, call.bound().texture(target), kStorageSlot, buffer, name);
};
constexpr auto kViewsBufferByName = [](GlCall& call, GLuint view, GLenum, GLuint name) {
  call.hold(texture, view, kStorageSlot, buffer, name);
};

constexpr auto kViewsBufferWithTarget = [](GlCall& call, GLuint view, GLenum, GLenum format, GLuint name) {
  kViewsBufferByName(call, view, format, name);
};
constexpr auto kBindsVertexBuffers = [](GlCall& call, GLuint container, GLuint first, GLsizei count,
                                        const GLuint* names) {
  constexpr GLsizei kMostBindings = 64;
  for (GLsizei index = 0; index < count && count <= kMostBindings; ++index)
    call.hold(vertex_array, container, first + index, buffer, names != nullptr ? names[index] : 0);
};

}  // namespace

GL_HOOK(glFramebufferTexture, kAttachesTexture);
GL_ALIAS(glFramebufferTexture, ARB);
GL_ALIAS(glFramebufferTexture, EXT);
GL_ALIAS(glFramebufferTexture, OES);
GL_HOOK(glFramebufferTextureLayer, kAttachesTexture);
GL_ALIAS(glFramebufferTextureLayer, EXT);
GL_ALIAS(glFramebufferTextureLayer, ARB);
GL_HOOK(glFramebufferTextureFaceARB, kAttachesTexture);
GL_HOOK(glFramebufferTextureFaceEXT, kAttachesTexture);
GL_HOOK(glFramebufferTextureMultiviewOVR, kAttachesTexture);
GL_HOOK(glFramebufferTexture1D, kAttachesWithTarget<texture>);
GL_ALIAS(glFramebufferTexture1D, EXT);
GL_HOOK(glFramebufferTexture2D, kAttachesWithTarget<texture>);
GL_ALIAS(glFramebufferTexture2D, EXT);
GL_ALIAS(glFramebufferTexture2D, OES);
GL_HOOK(glFramebufferTexture3D, kAttachesWithTarget<texture>);
GL_ALIAS(glFramebufferTexture3D, EXT);
GL_ALIAS(glFramebufferTexture3D, OES);
GL_HOOK(glFramebufferRenderbuffer, kAttachesWithTarget<renderbuffer>);
GL_ALIAS(glFramebufferRenderbuffer, EXT);
GL_ALIAS(glFramebufferRenderbuffer, OES);
GL_HOOK(glNamedFramebufferTexture, kAttachesTextureByName);
GL_ALIAS(glNamedFramebufferTexture, EXT);
GL_HOOK(glNamedFramebufferTextureLayer, kAttachesTextureByName);
GL_ALIAS(glNamedFramebufferTextureLayer, EXT);
GL_HOOK(glNamedFramebufferTextureFaceEXT, kAttachesTextureByName);
GL_HOOK(glNamedFramebufferTexture1DEXT, kAttachesWithTargetByName<texture>);
GL_HOOK(glNamedFramebufferTexture2DEXT, kAttachesWithTargetByName<texture>);
GL_HOOK(glNamedFramebufferTexture3DEXT, kAttachesWithTargetByName<texture>);
GL_HOOK(glNamedFramebufferRenderbuffer, kAttachesWithTargetByName<renderbuffer>);
GL_ALIAS(glNamedFramebufferRenderbuffer, EXT);

GL_HOOK(glVertexAttribPointer, kPointsAttribute);
GL_ALIAS(glVertexAttribPointer, ARB);
GL_HOOK(glVertexAttribIPointer, kPointsAttribute);
GL_ALIAS(glVertexAttribIPointer, EXT);
GL_HOOK(glVertexAttribLPointer, kPointsAttribute);
GL_ALIAS(glVertexAttribLPointer, EXT);
GL_HOOK(glBindVertexBuffer, [](GlCall& call, GLuint index, GLuint name) {
  call.hold(vertex_array, call.bound().vertex_array(), index, buffer, name);
});
GL_HOOK(glVertexArrayVertexBuffer, [](GlCall& call, GLuint container, GLuint index, GLuint name) {
  call.hold(vertex_array, container, index, buffer, name);
});
GL_HOOK(glVertexArrayBindVertexBufferEXT, hook_glVertexArrayVertexBuffer::kMeaning);
GL_HOOK(glVertexArrayVertexBuffers, kBindsVertexBuffers);
GL_HOOK(glBindVertexBuffers, [](GlCall& call, GLuint first, GLsizei count, const GLuint* names) {
  kBindsVertexBuffers(call, call.bound().vertex_array(), first, count, names);
});
GL_HOOK(glVertexArrayElementBuffer, [](GlCall& call, GLuint container, GLuint name) {
  call.bound().set_element_buffer(container, name);
  call.hold(vertex_array, container, kElementSlot, buffer, name);
});

GL_HOOK(glTexBuffer, kViewsBuffer);
GL_ALIAS(glTexBuffer, ARB);
GL_ALIAS(glTexBuffer, EXT);
GL_ALIAS(glTexBuffer, OES);
GL_HOOK(glTexBufferRange, kViewsBuffer);
GL_ALIAS(glTexBufferRange, EXT);
GL_ALIAS(glTexBufferRange, OES);
GL_HOOK(glTextureBufferEXT, kViewsBufferWithTarget);
GL_HOOK(glTextureBufferRangeEXT, kViewsBufferWithTarget);
GL_HOOK(glTextureBuffer, kViewsBufferByName);
GL_HOOK(glTextureBufferRange, kViewsBufferByName);
GL_HOOK(glTextureView, [](GlCall& call, GLuint view, GLenum target, GLuint original) {
  call.names().set(texture, view, Names::State::immutable);
  call.names().set_target(view, target);
  call.hold(texture, view, kStorageSlot, texture, original);
});
GL_ALIAS(glTextureView, EXT);
GL_ALIAS(glTextureView, OES);

GL_HOOK(glUseProgramStages, [](GlCall& call, GLuint pipeline, GLbitfield stages, GLuint name) {
  for (GLbitfield stage = GL_VERTEX_SHADER_BIT; stage <= GL_COMPUTE_SHADER_BIT; stage <<= 1)
    if ((stages & stage) != 0) call.hold(program_pipeline, pipeline, stage, program, name);
});
GL_ALIAS(glUseProgramStages, EXT);

GL_HOOK(glAttachShader,
        [](GlCall& call, GLuint container, GLuint name) { call.hold(program, container, name, shader, name); });
GL_HOOK(glDetachShader,
        [](GlCall& call, GLuint container, GLuint name) { call.detach(program, container, shader, name); });
GL_HOOK(glAttachObjectARB, hook_glAttachShader::kMeaning);
GL_HOOK(glDetachObjectARB, hook_glDetachShader::kMeaning);

}  // namespace gpuleak
