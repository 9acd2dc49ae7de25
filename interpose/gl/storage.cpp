// The calls that give GL objects their bytes. Each meaning is written for the direct-state form, which names its
// object; kOnBound... turns it into the form that names a target.
#include <algorithm>

#include "interpose/gl/formats.h"
#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

using enum Resource;

void set_image(GlCall& call, GLuint name, GLint level, const Image& image) {
  if (level < 0 || level >= static_cast<GLint>(kLevelsPerFace)) return;
  const uint32_t face = is_cube_face(image.target) ? image.target - GL_TEXTURE_CUBE_MAP_POSITIVE_X : 0;
  call.resize(texture, name, face * kLevelsPerFace + level, image.bytes(),
              level == 0 ? image.bytes_with_mipmaps() - image.bytes() : 0);
}

void set_storage(GlCall& call, GLuint name, GLsizei levels, GLsizei samples, const Image& image) {
  const uint64_t faces = image.target == GL_TEXTURE_CUBE_MAP ? 6 : 1;
  call.resize(texture, name, kWholeObject, image.bytes_with_mipmaps(levels) * faces * std::max(samples, 1));
}

constexpr auto kImage1D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLint format, GLsizei width, GLint,
                             GLenum, GLenum type) {
  set_image(call, name, level, {target, texel_block(format, type), width});
};
constexpr auto kImage2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLint format, GLsizei width,
                             GLsizei height, GLint, GLenum, GLenum type) {
  set_image(call, name, level, {target, texel_block(format, type), width, height});
};
constexpr auto kImage3D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLint format, GLsizei width,
                             GLsizei height, GLsizei depth, GLint, GLenum, GLenum type) {
  set_image(call, name, level, {target, texel_block(format, type), width, height, depth});
};
constexpr auto kCompressed2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                                  GLsizei height) {
  set_image(call, name, level, {target, texel_block(format), width, height});
};
constexpr auto kCompressed3D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLsizei width,
                                  GLsizei height, GLsizei depth) {
  set_image(call, name, level, {target, texel_block(format), width, height, depth});
};
constexpr auto kCopy2D = [](GlCall& call, GLuint name, GLenum target, GLint level, GLenum format, GLint, GLint,
                            GLsizei width,
                            GLsizei height) { kCompressed2D(call, name, target, level, format, width, height); };

constexpr auto kStorage1D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width) {
  set_storage(call, name, levels, 1, {target, texel_block(format), width});
};
constexpr auto kStorage2D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width,
                               GLsizei height) {
  set_storage(call, name, levels, 1, {target, texel_block(format), width, height});
};
constexpr auto kStorage3D = [](GlCall& call, GLuint name, GLenum target, GLsizei levels, GLenum format, GLsizei width,
                               GLsizei height, GLsizei depth) {
  set_storage(call, name, levels, 1, {target, texel_block(format), width, height, depth});
};
constexpr auto kSamples2D = [](GlCall& call, GLuint name, GLenum target, GLsizei samples, GLenum format, GLsizei width,
                               GLsizei height) {
  set_storage(call, name, 1, samples, {target, texel_block(format), width, height});
};
constexpr auto kSamples3D = [](GlCall& call, GLuint name, GLenum target, GLsizei samples, GLenum format, GLsizei width,
                               GLsizei height, GLsizei depth) {
  set_storage(call, name, 1, samples, {target, texel_block(format), width, height, depth});
};

template <auto kMeaning>
constexpr auto kOnBoundTexture =
    [](GlCall& call, GLenum target, auto... rest) -> decltype(kMeaning(call, 0U, target, rest...)) {
  kMeaning(call, call.bound().texture(target), target, rest...);
};
template <auto kMeaning>
constexpr auto kOnNamedTexture =
    [](GlCall& call, GLuint name, auto... rest) -> decltype(kMeaning(call, name, 0U, rest...)) {
  kMeaning(call, name, call.bound().target_of(name), rest...);
};

constexpr auto kSizesBuffer = [](GlCall& call, GLuint name, GLsizeiptr bytes) {
  if (bytes >= 0) call.resize(buffer, name, kWholeObject, bytes);
};
constexpr auto kSizesBoundBuffer = [](GlCall& call, GLenum target, GLsizeiptr bytes) {
  kSizesBuffer(call, call.bound().buffer(target), bytes);
};

constexpr auto kSizesRenderbuffer = [](GlCall& call, GLuint name, GLsizei samples, GLenum format, GLsizei width,
                                       GLsizei height) {
  const Image image{GL_RENDERBUFFER, texel_block(format), width, height};
  call.resize(renderbuffer, name, kWholeObject, image.bytes() * std::max(samples, 1));
};

}  // namespace

GL_HOOK(glTexImage1D, kOnBoundTexture<kImage1D>);
GL_HOOK(glTexImage2D, kOnBoundTexture<kImage2D>);
GL_HOOK(glTexImage3D, kOnBoundTexture<kImage3D>);
GL_ALIAS(glTexImage3D, EXT);
GL_ALIAS(glTexImage3D, OES);
GL_HOOK(glTextureImage1DEXT, kImage1D);
GL_HOOK(glTextureImage2DEXT, kImage2D);
GL_HOOK(glTextureImage3DEXT, kImage3D);
GL_HOOK(glCompressedTexImage2D, kOnBoundTexture<kCompressed2D>);
GL_ALIAS(glCompressedTexImage2D, ARB);
GL_HOOK(glCompressedTexImage3D, kOnBoundTexture<kCompressed3D>);
GL_ALIAS(glCompressedTexImage3D, ARB);
GL_HOOK(glCompressedTextureImage2DEXT, kCompressed2D);
GL_HOOK(glCompressedTextureImage3DEXT, kCompressed3D);
GL_HOOK(glCopyTexImage2D, kOnBoundTexture<kCopy2D>);

GL_HOOK(glTexStorage1D, kOnBoundTexture<kStorage1D>);
GL_HOOK(glTexStorage2D, kOnBoundTexture<kStorage2D>);
GL_ALIAS(glTexStorage2D, EXT);
GL_HOOK(glTexStorage3D, kOnBoundTexture<kStorage3D>);
GL_ALIAS(glTexStorage3D, EXT);
GL_HOOK(glTextureStorage1D, kOnNamedTexture<kStorage1D>);
GL_HOOK(glTextureStorage2D, kOnNamedTexture<kStorage2D>);
GL_HOOK(glTextureStorage3D, kOnNamedTexture<kStorage3D>);
GL_HOOK(glTextureStorage1DEXT, kStorage1D);
GL_HOOK(glTextureStorage2DEXT, kStorage2D);
GL_HOOK(glTextureStorage3DEXT, kStorage3D);

GL_HOOK(glTexImage2DMultisample, kOnBoundTexture<kSamples2D>);
GL_HOOK(glTexImage3DMultisample, kOnBoundTexture<kSamples3D>);
GL_HOOK(glTexStorage2DMultisample, kOnBoundTexture<kSamples2D>);
GL_HOOK(glTexStorage3DMultisample, kOnBoundTexture<kSamples3D>);
GL_ALIAS(glTexStorage3DMultisample, OES);
GL_HOOK(glTextureStorage2DMultisample, kOnNamedTexture<kSamples2D>);
GL_HOOK(glTextureStorage3DMultisample, kOnNamedTexture<kSamples3D>);

GL_HOOK(glGenerateMipmap, [](GlCall& call, GLenum target) { call.generate_mipmaps(call.bound().texture(target)); });
GL_ALIAS(glGenerateMipmap, EXT);
GL_ALIAS(glGenerateMipmap, OES);
GL_HOOK(glGenerateTextureMipmap, [](GlCall& call, GLuint name) { call.generate_mipmaps(name); });
GL_HOOK(glGenerateTextureMipmapEXT, hook_glGenerateTextureMipmap::kMeaning);

GL_HOOK(glBufferData, kSizesBoundBuffer);
GL_ALIAS(glBufferData, ARB);
GL_HOOK(glBufferStorage, kSizesBoundBuffer);
GL_ALIAS(glBufferStorage, EXT);
GL_HOOK(glNamedBufferData, kSizesBuffer);
GL_ALIAS(glNamedBufferData, EXT);
GL_HOOK(glNamedBufferStorage, kSizesBuffer);
GL_ALIAS(glNamedBufferStorage, EXT);

GL_HOOK(glRenderbufferStorage, [](GlCall& call, GLenum, GLenum format, GLsizei width, GLsizei height) {
  kSizesRenderbuffer(call, call.bound().renderbuffer, 1, format, width, height);
});
GL_ALIAS(glRenderbufferStorage, EXT);
GL_ALIAS(glRenderbufferStorage, OES);
GL_HOOK(glRenderbufferStorageMultisample,
        [](GlCall& call, GLenum, GLsizei samples, GLenum format, GLsizei width, GLsizei height) {
          kSizesRenderbuffer(call, call.bound().renderbuffer, samples, format, width, height);
        });
GL_ALIAS(glRenderbufferStorageMultisample, EXT);
GL_HOOK(glNamedRenderbufferStorage, [](GlCall& call, GLuint name, GLenum format, GLsizei width, GLsizei height) {
  kSizesRenderbuffer(call, name, 1, format, width, height);
});
GL_ALIAS(glNamedRenderbufferStorage, EXT);
GL_HOOK(glNamedRenderbufferStorageMultisample, kSizesRenderbuffer);
GL_ALIAS(glNamedRenderbufferStorageMultisample, EXT);

}  // namespace gpuleak
