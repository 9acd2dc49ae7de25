// Three-channel formats of 8 and 16 bits, and 24-bit depth, are counted padded to four, as drivers store them.
#include "interpose/gl/formats.h"

#include <algorithm>
#include <bit>

namespace gpuleak {
namespace {

// Only in the headers of ES.
constexpr GLenum kHalfFloatOes = 0x8d61, kEtc1 = 0x8d64, kSr8 = 0x8fbd, kSrg8 = 0x8fbe, kLuminanceAlpha3dc = 0x8837;

uint8_t channel_bytes(GLenum type) {
  return type == GL_FLOAT ? 4 : type == GL_HALF_FLOAT || type == kHalfFloatOes ? 2 : 1;
}

#define ONE_CHANNEL(size) GL_ALPHA##size, GL_LUMINANCE##size, GL_INTENSITY##size

TexelBlock astc_block(GLenum index) {
  constexpr std::array<uint8_t, 14> kWidths = {4, 5, 5, 6, 6, 8, 8, 8, 10, 10, 10, 10, 12, 12};
  constexpr std::array<uint8_t, 14> kHeights = {4, 4, 5, 5, 6, 5, 6, 8, 5, 6, 8, 10, 10, 12};
  return {16, kWidths[index], kHeights[index]};
}

}  // namespace

TexelBlock texel_of_bits(unsigned bits) {
  const unsigned bytes = std::min((bits + 7) / 8, 16U);
  return {static_cast<uint8_t>(bytes == 12 ? bytes : std::bit_ceil(bytes))};
}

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
  if (is(GL_R8, GL_R8_SNORM, GL_R8I, GL_R8UI, kSr8, GL_RED_SNORM, GL_R3_G3_B2, GL_RGBA2, GL_STENCIL_INDEX,
         GL_STENCIL_INDEX1, GL_STENCIL_INDEX4, GL_STENCIL_INDEX8, GL_LUMINANCE4_ALPHA4, GL_LUMINANCE6_ALPHA2,
         GL_SLUMINANCE, GL_SLUMINANCE8, GL_COMPRESSED_ALPHA, GL_COMPRESSED_INTENSITY, GL_COMPRESSED_SLUMINANCE,
         ONE_CHANNEL(4), ONE_CHANNEL(8), ONE_CHANNEL(_SNORM), ONE_CHANNEL(8_SNORM), ONE_CHANNEL(8I_EXT),
         ONE_CHANNEL(8UI_EXT)))
    return {1};
  if (is(GL_R16, GL_R16_SNORM, GL_R16F, GL_R16I, GL_R16UI, GL_RG8, GL_RG8_SNORM, GL_RG8I, GL_RG8UI, kSrg8, GL_RG_SNORM,
         GL_RGB565, GL_RGB5, GL_RGB4, GL_RGBA4, GL_RGB5_A1, GL_DEPTH_COMPONENT16, GL_STENCIL_INDEX16, GL_YCBCR_MESA,
         GL_LUMINANCE8_ALPHA8, GL_LUMINANCE12_ALPHA4, GL_LUMINANCE_ALPHA_SNORM, GL_LUMINANCE8_ALPHA8_SNORM,
         GL_LUMINANCE_ALPHA8I_EXT, GL_LUMINANCE_ALPHA8UI_EXT, GL_SLUMINANCE_ALPHA, GL_SLUMINANCE8_ALPHA8,
         GL_COMPRESSED_SLUMINANCE_ALPHA, ONE_CHANNEL(12), ONE_CHANNEL(16), ONE_CHANNEL(16_SNORM), ONE_CHANNEL(16F_ARB),
         ONE_CHANNEL(16I_EXT), ONE_CHANNEL(16UI_EXT)))
    return {2};
  if (is(GL_RG32F, GL_RG32I, GL_RG32UI, GL_RGB16, GL_RGB16_SNORM, GL_RGB16F, GL_RGB16I, GL_RGB16UI, GL_RGB12, GL_RGBA12,
         GL_RGBA16, GL_RGBA16_SNORM, GL_RGBA16F, GL_RGBA16I, GL_RGBA16UI, GL_DEPTH32F_STENCIL8, GL_DEPTH32F_STENCIL8_NV,
         GL_LUMINANCE_ALPHA32F_ARB, GL_LUMINANCE_ALPHA32I_EXT, GL_LUMINANCE_ALPHA32UI_EXT))
    return {8};
  if (is(GL_RGB32F, GL_RGB32I, GL_RGB32UI)) return {12};
  if (is(GL_RGBA32F, GL_RGBA32I, GL_RGBA32UI)) return {16};

  if (is(GL_COMPRESSED_RGB_S3TC_DXT1_EXT, GL_COMPRESSED_RGBA_S3TC_DXT1_EXT, GL_COMPRESSED_SRGB_S3TC_DXT1_EXT,
         GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT1_EXT, GL_COMPRESSED_RED_RGTC1, GL_COMPRESSED_SIGNED_RED_RGTC1, kEtc1,
         GL_COMPRESSED_RGB8_ETC2, GL_COMPRESSED_SRGB8_ETC2, GL_COMPRESSED_RGB8_PUNCHTHROUGH_ALPHA1_ETC2,
         GL_COMPRESSED_SRGB8_PUNCHTHROUGH_ALPHA1_ETC2, GL_COMPRESSED_R11_EAC, GL_COMPRESSED_SIGNED_R11_EAC,
         GL_COMPRESSED_RED, GL_COMPRESSED_RGB, GL_COMPRESSED_SRGB, GL_COMPRESSED_LUMINANCE,
         GL_COMPRESSED_LUMINANCE_LATC1_EXT, GL_COMPRESSED_SIGNED_LUMINANCE_LATC1_EXT, GL_RGB_S3TC, GL_RGB4_S3TC))
    return {8, 4, 4};
  if (is(GL_COMPRESSED_RGBA_S3TC_DXT3_EXT, GL_COMPRESSED_RGBA_S3TC_DXT5_EXT, GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT3_EXT,
         GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT5_EXT, GL_COMPRESSED_RG_RGTC2, GL_COMPRESSED_SIGNED_RG_RGTC2,
         GL_COMPRESSED_RGBA_BPTC_UNORM, GL_COMPRESSED_SRGB_ALPHA_BPTC_UNORM, GL_COMPRESSED_RGB_BPTC_SIGNED_FLOAT,
         GL_COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT, GL_COMPRESSED_RGBA8_ETC2_EAC, GL_COMPRESSED_SRGB8_ALPHA8_ETC2_EAC,
         GL_COMPRESSED_RG11_EAC, GL_COMPRESSED_SIGNED_RG11_EAC, GL_COMPRESSED_RG, GL_COMPRESSED_RGBA,
         GL_COMPRESSED_SRGB_ALPHA, GL_COMPRESSED_LUMINANCE_ALPHA, GL_COMPRESSED_LUMINANCE_ALPHA_LATC2_EXT,
         GL_COMPRESSED_SIGNED_LUMINANCE_ALPHA_LATC2_EXT, kLuminanceAlpha3dc, GL_RGBA_S3TC, GL_RGBA4_S3TC,
         GL_RGBA_DXT5_S3TC, GL_RGBA4_DXT5_S3TC))
    return {16, 4, 4};
  if (is(GL_COMPRESSED_RGB_FXT1_3DFX, GL_COMPRESSED_RGBA_FXT1_3DFX)) return {16, 8, 4};
  for (const GLenum first : {GL_COMPRESSED_RGBA_ASTC_4x4_KHR, GL_COMPRESSED_SRGB8_ALPHA8_ASTC_4x4_KHR})
    if (internal_format - first < 14) return astc_block(internal_format - first);
  return {4};
}

uint64_t surface_pixel_bytes(unsigned colour_bits, unsigned depth_and_stencil_bits, unsigned samples) {
  const auto stored = [](unsigned bits) { return bits == 0 ? 0U : texel_of_bits(bits).bytes; };
  return uint64_t{stored(colour_bits) + stored(depth_and_stencil_bits)} * std::max(samples, 1U);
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
