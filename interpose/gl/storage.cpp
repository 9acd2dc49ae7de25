// The calls that give GL objects their bytes. Each meaning is written for the form of EXT_direct_state_access, which
// names both the object and its target; kOnBound and kOnNamed turn it into the other two forms.
#include "interpose/gl/sizing.h"

namespace gpuleak {
namespace {

using enum Resource;

constexpr auto kImage3D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                             GLsizei height, GLsizei depth, GLint border, GLenum pixels, GLenum type) {
  size_texture(call, {name, target, format, width, height, depth, level, 0, 0, type, border, pixels});
};
constexpr auto kImage2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                             GLsizei height, GLint border, GLenum pixels, GLenum type) {
  kImage3D(call, name, target, level, format, width, height, 1, border, pixels, type);
};
constexpr auto kImage1D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                             GLint border, GLenum pixels, GLenum type) {
  kImage3D(call, name, target, level, format, width, 1, 1, border, pixels, type);
};
constexpr auto kCompressed3D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                                  GLsizei height, GLsizei depth, GLint border, GLsizei bytes) {
  kImage3D(call, name, target, level, format, width, height, depth, border, bytes, GL_NONE);
};
constexpr auto kCompressed2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                                  GLsizei height, GLint border, GLsizei bytes) {
  kCompressed3D(call, name, target, level, format, width, height, 1, border, bytes);
};
constexpr auto kCompressed1D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                                  GLint border, GLsizei bytes) {
  kCompressed3D(call, name, target, level, format, width, 1, 1, border, bytes);
};
constexpr auto kCopy2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLint, GLint,
                            GLsizei width, GLsizei height, GLint border) {
  kImage2D(call, name, target, level, format, width, height, border, GL_NONE, GL_NONE);
};
constexpr auto kCopy1D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLint, GLint,
                            GLsizei width, GLint border) {
  kImage1D(call, name, target, level, format, width, border, GL_NONE, GL_NONE);
};

constexpr auto kStorage3D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width,
                               GLsizei height, GLsizei depth) {
  if (levels > 0) size_texture(call, {name, target, format, width, height, depth, 0, levels});
};
constexpr auto kStorage2D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width,
                               GLsizei height) { kStorage3D(call, name, target, levels, format, width, height, 1); };
constexpr auto kStorage1D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width) {
  kStorage3D(call, name, target, levels, format, width, 1, 1);
};
template <bool kImmutable>
constexpr auto kSamples3D = [](GlCall& call, GLuint name, GLenum target, GLsizei samples, GLenum format, GLsizei width,
                               GLsizei height, GLsizei depth) {
  size_texture(call, {name, target, format, width, height, depth, 0, kImmutable ? 1 : 0, samples});
};
template <bool kImmutable>
constexpr auto kSamples2D =
    [](GlCall& call, GLuint name, GLenum target, GLsizei samples, GLenum format, GLsizei width, GLsizei height) {
      kSamples3D<kImmutable>(call, name, target, samples, format, width, height, 1);
    };

template <auto kMeaning>
constexpr auto kOnBound =
    [](GlCall& call, GLenum target, auto... rest) -> decltype(kMeaning(call, 0U, target, rest...)) {
  kMeaning(call, 0U, target, rest...);
};
template <auto kMeaning>
constexpr auto kOnNamed = [](GlCall& call, GLuint name, auto... rest) -> decltype(kMeaning(call, name, 0U, rest...)) {
  if (name != 0) kMeaning(call, name, call.names().target_of(name), rest...);
};
// This form makes the texture if need be, and 0 is the default one.
template <auto kMeaning>
constexpr auto kOnOwnName =
    [](GlCall& call, GLuint name, GLenum target, auto... rest) -> decltype(kMeaning(call, name, target, rest...)) {
  if (name == 0 || texture_slot(target) == 0) return;
  const GLenum known = call.names().target_of(name);
  if (known == GL_NONE || texture_slot(known) == texture_slot(target)) kMeaning(call, name, target, rest...);
};

template <bool kImmutable>
constexpr auto kSizesBuffer = [](GlCall& call, GLuint name, GLsizeiptr bytes, const void*, GLuint use) {
  if (name != 0) size_buffer(call, name, GL_NONE, bytes, use, kImmutable);
};
template <bool kImmutable>
constexpr auto kSizesBoundBuffer = [](GlCall& call, GLenum target, GLsizeiptr bytes, const void*, GLuint use) {
  size_buffer(call, 0, target, bytes, use, kImmutable);
};

constexpr auto kSizesRenderbuffer = [](GlCall& call, GLuint name, GLsizei samples, GLenum format, GLsizei width,
                                       GLsizei height) {
  if (name != 0) size_renderbuffer(call, {name, GL_RENDERBUFFER, format, width, height, 1, 0, 0, samples});
};
constexpr auto kSizesBoundRenderbuffer = [](GlCall& call, GLenum target, GLsizei samples, GLenum format, GLsizei width,
                                            GLsizei height) {
  if (target == GL_RENDERBUFFER) size_renderbuffer(call, {0, target, format, width, height, 1, 0, 0, samples});
};

}  // namespace

GL_HOOK(glTexImage1D, kOnBound<kImage1D>);
GL_HOOK(glTexImage2D, kOnBound<kImage2D>);
GL_HOOK(glTexImage3D, kOnBound<kImage3D>);
GL_ALIAS(glTexImage3D, EXT);
GL_ALIAS(glTexImage3D, OES);
GL_HOOK(glTextureImage1DEXT, kOnOwnName<kImage1D>);
GL_HOOK(glTextureImage2DEXT, kOnOwnName<kImage2D>);
GL_HOOK(glTextureImage3DEXT, kOnOwnName<kImage3D>);
GL_HOOK(glCompressedTexImage1D, kOnBound<kCompressed1D>);
GL_ALIAS(glCompressedTexImage1D, ARB);
GL_HOOK(glCompressedTexImage2D, kOnBound<kCompressed2D>);
GL_ALIAS(glCompressedTexImage2D, ARB);
GL_HOOK(glCompressedTexImage3D, kOnBound<kCompressed3D>);
GL_ALIAS(glCompressedTexImage3D, ARB);
GL_ALIAS(glCompressedTexImage3D, OES);
GL_HOOK(glCompressedTextureImage1DEXT, kOnOwnName<kCompressed1D>);
GL_HOOK(glCompressedTextureImage2DEXT, kOnOwnName<kCompressed2D>);
GL_HOOK(glCompressedTextureImage3DEXT, kOnOwnName<kCompressed3D>);
GL_HOOK(glCopyTexImage1D, kOnBound<kCopy1D>);
GL_ALIAS(glCopyTexImage1D, EXT);
GL_HOOK(glCopyTexImage2D, kOnBound<kCopy2D>);
GL_ALIAS(glCopyTexImage2D, EXT);
GL_HOOK(glCopyTextureImage1DEXT, kOnOwnName<kCopy1D>);
GL_HOOK(glCopyTextureImage2DEXT, kOnOwnName<kCopy2D>);

GL_HOOK(glTexStorage1D, kOnBound<kStorage1D>);
GL_ALIAS(glTexStorage1D, EXT);
GL_HOOK(glTexStorage2D, kOnBound<kStorage2D>);
GL_ALIAS(glTexStorage2D, EXT);
GL_HOOK(glTexStorage3D, kOnBound<kStorage3D>);
GL_ALIAS(glTexStorage3D, EXT);
GL_HOOK(glTextureStorage1D, kOnNamed<kStorage1D>);
GL_HOOK(glTextureStorage2D, kOnNamed<kStorage2D>);
GL_HOOK(glTextureStorage3D, kOnNamed<kStorage3D>);
GL_HOOK(glTextureStorage1DEXT, kOnOwnName<kStorage1D>);
GL_HOOK(glTextureStorage2DEXT, kOnOwnName<kStorage2D>);
GL_HOOK(glTextureStorage3DEXT, kOnOwnName<kStorage3D>);

GL_HOOK(glTexImage2DMultisample, kOnBound<kSamples2D<false>>);
GL_HOOK(glTexImage3DMultisample, kOnBound<kSamples3D<false>>);
GL_HOOK(glTexStorage2DMultisample, kOnBound<kSamples2D<true>>);
GL_HOOK(glTexStorage3DMultisample, kOnBound<kSamples3D<true>>);
GL_ALIAS(glTexStorage3DMultisample, OES);
GL_HOOK(glTextureStorage2DMultisample, kOnNamed<kSamples2D<true>>);
GL_HOOK(glTextureStorage3DMultisample, kOnNamed<kSamples3D<true>>);
GL_HOOK(glTextureStorage2DMultisampleEXT, kOnOwnName<kSamples2D<true>>);
GL_HOOK(glTextureStorage3DMultisampleEXT, kOnOwnName<kSamples3D<true>>);

GL_HOOK(glGenerateMipmap, [](GlCall& call, GLenum target) { call.generate_mipmaps(call.bound().texture(target)); });
GL_ALIAS(glGenerateMipmap, EXT);
GL_ALIAS(glGenerateMipmap, OES);
GL_HOOK(glGenerateTextureMipmap, [](GlCall& call, GLuint name) { call.generate_mipmaps(name); });
GL_HOOK(glGenerateTextureMipmapEXT, hook_glGenerateTextureMipmap::kMeaning);

GL_HOOK(glBufferData, kSizesBoundBuffer<false>);
GL_ALIAS(glBufferData, ARB);
GL_HOOK(glBufferStorage, kSizesBoundBuffer<true>);
GL_ALIAS(glBufferStorage, EXT);
GL_HOOK(glNamedBufferData, kSizesBuffer<false>);
GL_ALIAS(glNamedBufferData, EXT);
GL_HOOK(glNamedBufferStorage, kSizesBuffer<true>);
GL_ALIAS(glNamedBufferStorage, EXT);

GL_HOOK(glRenderbufferStorage, [](GlCall& call, GLenum target, GLenum format, GLsizei width, GLsizei height) {
  kSizesBoundRenderbuffer(call, target, 0, format, width, height);
});
GL_ALIAS(glRenderbufferStorage, EXT);
GL_ALIAS(glRenderbufferStorage, OES);
GL_HOOK(glRenderbufferStorageMultisample, kSizesBoundRenderbuffer);
GL_ALIAS(glRenderbufferStorageMultisample, EXT);
GL_ALIAS(glRenderbufferStorageMultisample, NV);
GL_ALIAS(glRenderbufferStorageMultisample, ANGLE);
GL_HOOK(glNamedRenderbufferStorage, [](GlCall& call, GLuint name, GLenum format, GLsizei width, GLsizei height) {
  kSizesRenderbuffer(call, name, 0, format, width, height);
});
GL_ALIAS(glNamedRenderbufferStorage, EXT);
GL_HOOK(glNamedRenderbufferStorageMultisample, kSizesRenderbuffer);
GL_ALIAS(glNamedRenderbufferStorageMultisample, EXT);

}  // namespace gpuleak
