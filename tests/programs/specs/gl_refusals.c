// gl_refusals compatibility|core|es: storage calls that the driver refuses, each twice and beside one that it grants.
// It prints each error and debug message as the program sees them, and at last the bytes that were granted.
#include "spec_gl.h"

enum { kSide = 16, kImageBytes = kSide * kSide * 4, kTooWide = 1 << 20 };

static long granted;

static void print_message(GLenum source, GLenum type, GLuint id, GLenum severity, GLsizei length, const GLchar* text,
                          const void* data) {
  (void)source, (void)type, (void)id, (void)severity, (void)data;
  printf("message: %.*s\n", length, text);
}

#define REFUSED(call)                  \
  do {                                 \
    call;                              \
    const GLenum error = glGetError(); \
    printf("%s: %#x\n", #call, error); \
    MUST(error != GL_NO_ERROR);        \
  } while (0)
#define GRANTED(bytes, call)           \
  do {                                 \
    call;                              \
    MUST(glGetError() == GL_NO_ERROR); \
    granted += (bytes);                \
  } while (0)

static GLuint new_texture(GLenum target) {
  GLuint name = 0;
  glGenTextures(1, &name);
  glBindTexture(target, name);
  return name;
}

static void image(GLenum target, GLint level, GLenum format, GLsizei width, GLsizei height) {
  glTexImage2D(target, level, (GLint)format, width, height, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
}

static void textures(void) {
  new_texture(GL_TEXTURE_2D);
  REFUSED(image(GL_TEXTURE_2D, 0, GL_RGBA, kTooWide, kSide));
  REFUSED(image(GL_TEXTURE_2D, 0, GL_FLOAT, kSide, kSide));
  REFUSED(image(GL_TEXTURE_2D, 30, GL_RGBA, kSide, kSide));
  REFUSED(image(GL_TEXTURE_3D, 0, GL_RGBA, kSide, kSide));
  REFUSED(glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, kSide, kSide, 0, GL_RGBA, GL_RGBA, NULL));
  REFUSED(glTexStorage2D(GL_TEXTURE_2D, 12, GL_RGBA8, kSide, kSide));
  GRANTED(kImageBytes, image(GL_TEXTURE_2D, 0, GL_RGBA, kSide, kSide));
  REFUSED(image(GL_TEXTURE_2D, 0, GL_RGBA, kTooWide, kSide));

  new_texture(GL_TEXTURE_2D);
  GRANTED(kImageBytes, glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, kSide, kSide));
  REFUSED(image(GL_TEXTURE_2D, 0, GL_RGBA, kSide, kSide));
  REFUSED(glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 2 * kSide, 2 * kSide));
  REFUSED(glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA32F, kSide, kSide));

  new_texture(GL_TEXTURE_CUBE_MAP);
  REFUSED(image(GL_TEXTURE_CUBE_MAP_POSITIVE_Y, 0, GL_RGBA, kSide, 2 * kSide));
  REFUSED(image(GL_TEXTURE_CUBE_MAP, 0, GL_RGBA, kSide, kSide));
}

static void buffers(void) {
  GLuint name = 0;
  glBindBuffer(GL_ARRAY_BUFFER, 0);
  REFUSED(glBufferData(GL_ARRAY_BUFFER, kKiB, NULL, GL_STATIC_DRAW));
  glGenBuffers(1, &name);
  glBindBuffer(GL_ARRAY_BUFFER, name);
  REFUSED(glBufferData(GL_ARRAY_BUFFER, kKiB, NULL, GL_RGBA));
  REFUSED(glBufferData(GL_TEXTURE_2D, kKiB, NULL, GL_STATIC_DRAW));
  GRANTED(0, glBufferData(GL_ARRAY_BUFFER, kKiB, NULL, GL_STATIC_DRAW));
  REFUSED(glBufferData(GL_ARRAY_BUFFER, (GLsizeiptr)1 << 46, NULL, GL_STATIC_DRAW));
  GRANTED(kKiB, glBufferStorage(GL_ARRAY_BUFFER, kKiB, NULL, 0));
  REFUSED(glBufferData(GL_ARRAY_BUFFER, kKiB, NULL, GL_STATIC_DRAW));
  REFUSED(glBufferData(GL_ARRAY_BUFFER, kMiB, NULL, GL_STATIC_DRAW));
}

static void renderbuffers(void) {
  GLuint name = 0;
  glBindRenderbuffer(GL_RENDERBUFFER, 0);
  REFUSED(glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, kSide, kSide));
  glGenRenderbuffers(1, &name);
  glBindRenderbuffer(GL_RENDERBUFFER, name);
  GRANTED(kImageBytes, glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, kSide, kSide));
  REFUSED(glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, kTooWide, kSide));
  REFUSED(glRenderbufferStorageMultisample(GL_RENDERBUFFER, -1, GL_RGBA8, kSide, kSide));
}

// A name that was generated and never bound is no object yet.
static void by_name(void) {
  GLuint name = 0;
  glCreateTextures(GL_TEXTURE_2D, 1, &name);
  GRANTED(kImageBytes, glTextureStorage2D(name, 1, GL_RGBA8, kSide, kSide));
  glGenTextures(1, &name);
  REFUSED(glTextureStorage2D(name, 1, GL_RGBA8, kSide, kSide));
  glCreateBuffers(1, &name);
  GRANTED(kKiB, glNamedBufferData(name, kKiB, NULL, GL_STATIC_DRAW));
  glGenBuffers(1, &name);
  REFUSED(glNamedBufferData(name, kKiB, NULL, GL_STATIC_DRAW));
  REFUSED(glNamedRenderbufferStorage(9999, GL_RGBA8, kSide, kSide));
}

// An error waits through granted calls, however new they are to the tracer.
static void error_left_pending(int round) {
  glEnable(GL_RGBA);
  new_texture(GL_TEXTURE_2D);
  granted += 4 * (round + 1);
  REFUSED(image(GL_TEXTURE_2D, 0, GL_RGBA, round + 1, 1));
}

int main(int count, char** arguments) {
  MUST(count == 2);
  open_gl(arguments[1]);
  glEnable(GL_DEBUG_OUTPUT);
  glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS);
  glDebugMessageCallback(print_message, NULL);
  for (int round = 0; round < 2; round++) {
    textures();
    buffers();
    renderbuffers();
    if (strcmp(arguments[1], "es") != 0) by_name();
    if (strcmp(arguments[1], "es") == 0) REFUSED(new_texture(GL_TEXTURE_1D));
    if (strcmp(arguments[1], "es") == 0) REFUSED(image(GL_TEXTURE_1D, 0, GL_RGBA, kSide, 1));
    if (strcmp(arguments[1], "core") == 0) REFUSED(glBindTexture(GL_TEXTURE_2D, 9999));
    error_left_pending(round);
  }
  printf("%ld\n", granted);
}
