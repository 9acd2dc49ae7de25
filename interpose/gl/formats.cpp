// Three-channel formats of 8 and 16 bits, and 24-bit depth, are counted padded to four, as drivers store them.
#include "interpose/gl/formats.h"

#include <algorithm>

namespace gpuleak {
namespace {

constexpr GLenum kHalfFloatOes = 0x8d61, kEtc1 = 0x8d64;

uint8_t channel_bytes(GLenum type) {
  return type == GL_FLOAT ? 4 : type == GL_HALF_FLOAT || type == kHalfFloatOes ? 2 : 1;
}

TexelBlock astc_block(GLenum index) {
  constexpr std::array<uint8_t, 14> kWidths = {4, 5, 5, 6, 6, 8, 8, 8, 10, 10, 10, 10, 12, 12};
  constexpr std::array<uint8_t, 14> kHeights = {4, 4, 5, 5, 6, 5, 6, 8, 5, 6, 8, 10, 10, 12};
  return {16, kWidths[index], kHeights[index]};
}

}  // namespace

TexelBlock texel_block(GLenum internal_format, GLenum type) {
  const auto is = [internal_format](auto... formats) {
    return ((internal_format == static_cast<GLenum>(formats)) || ...);
  };
  if (is(GL_RGBA8)) return {4};
  if (is(GL_RED, GL_ALPHA, GL_LUMINANCE, GL_INTENSITY, 1)) return {channel_bytes(type)};
  if (is(GL_RG, GL_LUMINANCE_ALPHA, 2)) return {static_cast<uint8_t>(2 * channel_bytes(type))};
  if (is(GL_RGB, GL_RGBA, 3, 4)) {
    const bool packed =
        type == GL_UNSIGNED_SHORT_5_6_5 || type == GL_UNSIGNED_SHORT_4_4_4_4 || type == GL_UNSIGNED_SHORT_5_5_5_1;
    return {static_cast<uint8_t>(packed ? 2 : 4 * channel_bytes(type))};
  }
  if (is(GL_R8, GL_R8_SNORM, GL_R8I, GL_R8UI, GL_ALPHA8, GL_LUMINANCE8, GL_INTENSITY8, GL_STENCIL_INDEX8, GL_R3_G3_B2))
    return {1};
  if (is(GL_R16, GL_R16_SNORM, GL_R16F, GL_R16I, GL_R16UI, GL_RG8, GL_RG8_SNORM, GL_RG8I, GL_RG8UI, GL_RGB565, GL_RGB5,
         GL_RGB4, GL_RGBA4, GL_RGB5_A1, GL_DEPTH_COMPONENT16, GL_LUMINANCE16, GL_ALPHA16, GL_LUMINANCE8_ALPHA8))
    return {2};
  if (is(GL_RG32F, GL_RG32I, GL_RG32UI, GL_RGB16, GL_RGB16_SNORM, GL_RGB16F, GL_RGB16I, GL_RGB16UI, GL_RGB12, GL_RGBA12,
         GL_RGBA16, GL_RGBA16_SNORM, GL_RGBA16F, GL_RGBA16I, GL_RGBA16UI, GL_DEPTH32F_STENCIL8))
    return {8};
  if (is(GL_RGB32F, GL_RGB32I, GL_RGB32UI)) return {12};
  if (is(GL_RGBA32F, GL_RGBA32I, GL_RGBA32UI)) return {16};

  if (is(GL_COMPRESSED_RGB_S3TC_DXT1_EXT, GL_COMPRESSED_RGBA_S3TC_DXT1_EXT, GL_COMPRESSED_SRGB_S3TC_DXT1_EXT,
         GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT1_EXT, GL_COMPRESSED_RED_RGTC1, GL_COMPRESSED_SIGNED_RED_RGTC1, kEtc1,
         GL_COMPRESSED_RGB8_ETC2, GL_COMPRESSED_SRGB8_ETC2, GL_COMPRESSED_RGB8_PUNCHTHROUGH_ALPHA1_ETC2,
         GL_COMPRESSED_SRGB8_PUNCHTHROUGH_ALPHA1_ETC2, GL_COMPRESSED_R11_EAC, GL_COMPRESSED_SIGNED_R11_EAC,
         GL_COMPRESSED_RED, GL_COMPRESSED_RGB, GL_COMPRESSED_SRGB))
    return {8, 4, 4};
  if (is(GL_COMPRESSED_RGBA_S3TC_DXT3_EXT, GL_COMPRESSED_RGBA_S3TC_DXT5_EXT, GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT3_EXT,
         GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT5_EXT, GL_COMPRESSED_RG_RGTC2, GL_COMPRESSED_SIGNED_RG_RGTC2,
         GL_COMPRESSED_RGBA_BPTC_UNORM, GL_COMPRESSED_SRGB_ALPHA_BPTC_UNORM, GL_COMPRESSED_RGB_BPTC_SIGNED_FLOAT,
         GL_COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT, GL_COMPRESSED_RGBA8_ETC2_EAC, GL_COMPRESSED_SRGB8_ALPHA8_ETC2_EAC,
         GL_COMPRESSED_RG11_EAC, GL_COMPRESSED_SIGNED_RG11_EAC, GL_COMPRESSED_RG, GL_COMPRESSED_RGBA,
         GL_COMPRESSED_SRGB_ALPHA))
    return {16, 4, 4};
  for (const GLenum first : {GL_COMPRESSED_RGBA_ASTC_4x4_KHR, GL_COMPRESSED_SRGB8_ALPHA8_ASTC_4x4_KHR})
    if (internal_format - first < 14) return astc_block(internal_format - first);
  return {4};
}

uint64_t Image::bytes() const {
  if (width <= 0 || height <= 0 || depth <= 0) return 0;
  const auto blocks = [](uint64_t texels, uint64_t side) { return (texels + side - 1) / side; };
  return blocks(width, block.width) * blocks(height, block.height) * depth * block.bytes;
}

uint64_t Image::bytes_with_mipmaps(GLsizei levels) const {
  const bool height_is_layers = target == GL_TEXTURE_1D_ARRAY, depth_is_layers = target != GL_TEXTURE_3D;
  const auto halve = [](GLsizei& side) { side = std::max(side / 2, 1); };
  Image level = *this;
  uint64_t total = bytes();
  for (; total != 0 && levels > 1; --levels) {
    if (std::max({level.width, height_is_layers ? 1 : level.height, depth_is_layers ? 1 : level.depth}) == 1) break;
    halve(level.width);
    if (!height_is_layers) halve(level.height);
    if (!depth_is_layers) halve(level.depth);
    total += level.bytes();
  }
  return total;
}

}  // namespace gpuleak
