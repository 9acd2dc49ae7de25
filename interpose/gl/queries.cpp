#include "interpose/gl/queries.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "interpose/hook/call.h"

namespace gpuleak {
namespace {

constexpr Since kDirectAccess{45, kNever};

constinit Borrowed<decltype(&glGetString)> exported_get_string("glGetString");

// For a program that loads only EGL, which exports no GL function.
std::atomic<decltype(&glGetString)> resolved_get_string;
std::atomic<uint64_t> resolved_in;

// "4.6 (Core Profile) ..." or "OpenGL ES 3.2 ...".
uint8_t version_in(std::string_view text) {
  const size_t at = text.find_first_of("123456789");
  const bool is_whole = at != text.npos && at + 2 < text.size() && text[at + 1] == '.';
  return is_whole ? 10 * (text[at] - '0') + text[at + 2] - '0' : 0;
}

}  // namespace

void Queries::load(Resolver resolve) {
  is_loaded_ = true;
  bool is_whole = true;
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(resolve(name));
    is_whole = is_whole && function != nullptr;
  };
  decltype(&glGetString) get_string = nullptr;
  bind(get_string, "glGetString");
  bind(get_integer_, "glGetIntegerv");
  const auto* text = is_whole ? reinterpret_cast<const char*>(get_string(GL_VERSION)) : nullptr;
  if (text == nullptr) return;
  resolved_get_string = get_string;
  resolved_in = address_generation();
  is_es_ = std::string_view(text).starts_with("OpenGL ES");
  version_ = version_in(text);
  is_compatible_ = has({32, kNever}) && (integer(GL_CONTEXT_PROFILE_MASK) & GL_CONTEXT_COMPATIBILITY_PROFILE_BIT) != 0;

  bind(is_texture_, "glIsTexture");
  if (has({20, 20})) {
    bind(is_buffer_, "glIsBuffer");
    bind(is_program_, "glIsProgram");
  }
  if (has({30, 20})) {
    bind(is_renderbuffer_, "glIsRenderbuffer");
    bind(is_framebuffer_, "glIsFramebuffer");
    bind(get_renderbuffer_, "glGetRenderbufferParameteriv");
  }
  if (has({15, 30})) bind(is_query_, "glIsQuery");
  if (has({30, 31})) {
    bind(get_level_, "glGetTexLevelParameteriv");
    bind(get_texture_, "glGetTexParameteriv");
  }
  if (has({32, 30})) bind(get_buffer_, "glGetBufferParameteri64v");
  if (has(kDirectAccess)) {
    bind(get_named_level_, "glGetTextureLevelParameteriv");
    bind(get_named_texture_, "glGetTextureParameteriv");
    bind(get_named_renderbuffer_, "glGetNamedRenderbufferParameteriv");
    bind(get_named_buffer_, "glGetNamedBufferParameteri64v");
  }
  if (is_whole) return;
  *this = {};
  is_loaded_ = true;
}

GLint Queries::integer(GLenum name) const {
  GLint value = 0;
  get_integer_(name, &value);
  return value;
}

std::optional<GLuint> Queries::bound(const Target& target) const {
  return has(target.since) ? std::optional<GLuint>(integer(target.binding)) : std::nullopt;
}

std::optional<bool> Queries::exists(Resource resource, GLuint name) const {
  const auto ask = [name](auto is) { return is != nullptr ? std::optional(is(name) != GL_FALSE) : std::nullopt; };
  switch (resource) {
    case Resource::texture: return ask(is_texture_);
    case Resource::buffer: return ask(is_buffer_);
    case Resource::renderbuffer: return ask(is_renderbuffer_);
    case Resource::framebuffer: return ask(is_framebuffer_);
    case Resource::program: return ask(is_program_);
    case Resource::query: return ask(is_query_);
    default: return std::nullopt;
  }
}

bool Queries::can_have_level(GLenum target, GLint level) const {
  if (level <= 0) return level == 0;
  if (target == GL_TEXTURE_RECTANGLE || is_multisample(target)) return false;
  const GLint side =
      integer(target == GL_TEXTURE_3D                                       ? GL_MAX_3D_TEXTURE_SIZE
              : is_cube_face(target) || target == GL_TEXTURE_CUBE_MAP_ARRAY ? GL_MAX_CUBE_MAP_TEXTURE_SIZE
                                                                            : GL_MAX_TEXTURE_SIZE);
  return level < static_cast<GLint>(std::bit_width(static_cast<GLuint>(side)));
}

std::optional<StoredImage> Queries::texture_image(GLuint name, GLenum target, GLint level) const {
  const Target& bound_to = kTextureTargets[texture_slot(target)];
  const auto get_level = name != 0 ? get_named_level_ : get_level_;
  if (name == 0 && is_es_ && bound_to.since.es == kNever) return StoredImage{};
  if (get_level == nullptr || (name == 0 && !has(bound_to.since))) return std::nullopt;
  if (name != 0 && is_texture_(name) == GL_FALSE) return StoredImage{};
  // By name, only a cube map's first face can be asked about, and only a known target tells which levels there are.
  if (name != 0 && (is_cube_face(target) || !has(bound_to.since))) return std::nullopt;
  if (target == GL_TEXTURE_CUBE_MAP) target = GL_TEXTURE_CUBE_MAP_POSITIVE_X;
  if (target == GL_TEXTURE_BUFFER || !can_have_level(target, level)) return StoredImage{};

  const auto ask = [&](GLenum what, Since since = {}) {
    GLint value = 0;
    if (has(since)) get_level(name != 0 ? name : target, level, what, &value);
    return value;
  };
  StoredImage image{ask(GL_TEXTURE_WIDTH)};
  if (image.width == 0) return image;
  image.height = ask(GL_TEXTURE_HEIGHT);
  image.depth = ask(GL_TEXTURE_DEPTH);
  if (is_multisample(target)) image.samples = ask(GL_TEXTURE_SAMPLES);
  if (has({43, 31})) {
    GLint is_immutable = 0;
    (name != 0 ? get_named_texture_ : get_texture_)(name != 0 ? name : bound_to.target, GL_TEXTURE_IMMUTABLE_FORMAT,
                                                    &is_immutable);
    image.is_immutable = is_immutable != 0;
  }
  if (ask(GL_TEXTURE_COMPRESSED) != 0) {
    image.block = texel_block(ask(GL_TEXTURE_INTERNAL_FORMAT));
    return image;
  }
  GLint bits = 0;
  for (const GLenum channel : {GL_TEXTURE_RED_SIZE, GL_TEXTURE_GREEN_SIZE, GL_TEXTURE_BLUE_SIZE, GL_TEXTURE_DEPTH_SIZE,
                               GL_TEXTURE_STENCIL_SIZE, GL_TEXTURE_SHARED_SIZE})
    bits += ask(channel);
  // Only the compatibility profile can be asked about these two.
  if (bits == 0 && !is_compatible_) return image;
  if (bits == 0) bits = ask(GL_TEXTURE_LUMINANCE_SIZE) + ask(GL_TEXTURE_INTENSITY_SIZE);
  bits += ask(GL_TEXTURE_ALPHA_SIZE);
  if (bits > 0) image.block = texel_of_bits(bits);
  return image;
}

std::optional<StoredImage> Queries::renderbuffer_image(GLuint name) const {
  const auto get = name != 0 ? get_named_renderbuffer_ : get_renderbuffer_;
  if (get == nullptr) return std::nullopt;
  if (name != 0 && is_renderbuffer_(name) == GL_FALSE) return StoredImage{};
  const auto ask = [&](GLenum what) {
    GLint value = 0;
    get(name != 0 ? name : GL_RENDERBUFFER, what, &value);
    return value;
  };
  StoredImage image{ask(GL_RENDERBUFFER_WIDTH), ask(GL_RENDERBUFFER_HEIGHT), 1};
  if (has({30, 30})) image.samples = ask(GL_RENDERBUFFER_SAMPLES);
  GLint bits = 0;
  for (const GLenum channel : {GL_RENDERBUFFER_RED_SIZE, GL_RENDERBUFFER_GREEN_SIZE, GL_RENDERBUFFER_BLUE_SIZE,
                               GL_RENDERBUFFER_DEPTH_SIZE, GL_RENDERBUFFER_STENCIL_SIZE})
    bits += ask(channel);
  if (bits > 0) image.block = texel_of_bits(bits + ask(GL_RENDERBUFFER_ALPHA_SIZE));
  return image;
}

std::optional<uint64_t> Queries::buffer_bytes(GLuint name, GLenum target) const {
  const auto get = name != 0 ? get_named_buffer_ : get_buffer_;
  if (get == nullptr || (name == 0 && !has(kBufferTargets[buffer_slot(target)].since))) return std::nullopt;
  GLint64 bytes = 0;
  if (name == 0 || is_buffer_(name) != GL_FALSE) get(name != 0 ? name : target, GL_BUFFER_SIZE, &bytes);
  return std::max<GLint64>(bytes, 0);
}

bool thread_has_gl_context() {
  auto get_string = exported_get_string.get();
  if (get_string == nullptr && resolved_in == address_generation()) get_string = resolved_get_string;
  return get_string != nullptr && get_string(GL_VERSION) != nullptr;
}

}  // namespace gpuleak
