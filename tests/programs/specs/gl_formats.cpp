// gl_formats: reads "NAME VALUE" lines, and makes a texture of each value that the driver accepts as an internal
// format. For each it prints the name, the bits of a texel and the bytes of the image as the driver tells them, and the
// bytes by gpuleak's table.
#include <iostream>
#include <string>

#include "interpose/gl/formats.h"
#include "spec_gl.h"

namespace {

constexpr GLsizei kSide = 120;  // a multiple of every block's sides

GLint parameter(GLenum name) {
  GLint value = 0;
  glGetTexLevelParameteriv(GL_TEXTURE_2D, 0, name, &value);
  return value;
}

bool is_accepted(GLenum format) {
  constexpr std::pair<GLenum, GLenum> kPixels[] = {
      {GL_RGBA, GL_UNSIGNED_BYTE},           {GL_RGBA_INTEGER, GL_UNSIGNED_BYTE},
      {GL_DEPTH_COMPONENT, GL_UNSIGNED_INT}, {GL_DEPTH_STENCIL, GL_UNSIGNED_INT_24_8},
      {GL_STENCIL_INDEX, GL_UNSIGNED_BYTE},  {GL_YCBCR_MESA, GL_UNSIGNED_SHORT_8_8_MESA}};
  for (const auto& [pixels, type] : kPixels) {
    glTexImage2D(GL_TEXTURE_2D, 0, static_cast<GLint>(format), kSide, kSide, 0, pixels, type, nullptr);
    if (glGetError() == GL_NO_ERROR) return true;
  }
  glTexStorage2D(GL_TEXTURE_2D, 1, format, kSide, kSide);
  return glGetError() == GL_NO_ERROR;
}

}  // namespace

int main() {
  open_gl("compatibility");
  GLuint texture = 0;
  std::string name;
  for (GLenum format = 0; std::cin >> name >> format;) {
    if (texture == 0) glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    if (!is_accepted(format)) continue;
    texture = 0;
    GLint bits = 0;
    for (const GLenum channel : {GL_TEXTURE_RED_SIZE, GL_TEXTURE_GREEN_SIZE, GL_TEXTURE_BLUE_SIZE,
                                 GL_TEXTURE_ALPHA_SIZE, GL_TEXTURE_DEPTH_SIZE, GL_TEXTURE_STENCIL_SIZE,
                                 GL_TEXTURE_SHARED_SIZE, GL_TEXTURE_LUMINANCE_SIZE, GL_TEXTURE_INTENSITY_SIZE})
      bits += parameter(channel);
    const GLint compressed = parameter(GL_TEXTURE_COMPRESSED) != 0 ? parameter(GL_TEXTURE_COMPRESSED_IMAGE_SIZE) : 0;
    std::cout << name << ' ' << bits << ' ' << compressed << ' '
              << gpuleak::Image{GL_TEXTURE_2D, gpuleak::texel_block(format), kSide, kSide}.bytes() << '\n';
  }
}
