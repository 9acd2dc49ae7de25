// gl_spec CASE: corners of OpenGL's rules for bindings, names and storage, in a compatibility context.
// A case whose name starts with ok_ is healthy. Each of the others leaks at the line marked with its name.
#include "spec_gl.h"

enum { kSide = 256 };

static GLuint tiles[kSteps], canvas;
static EGLContext first_context;

static void image(GLenum format, GLsizei side, GLenum type) {
  glTexImage2D(GL_TEXTURE_2D, 0, (GLint)format, side, side, 0, GL_RGBA, type, NULL);
}

static void make_tiles(void) {
  glGenTextures(kSteps, tiles);
  for (int index = 0; index < kSteps; index++) {
    glBindTexture(GL_TEXTURE_2D, tiles[index]);
    image(GL_RGBA8, 1, GL_UNSIGNED_BYTE);
  }
  glGenTextures(1, &canvas);
  glBindTexture(GL_TEXTURE_2D, canvas);
}

// The image always replaces the canvas's last one, whichever tile was bound in between.
static void refill_canvas(void) {
  MUST(integer(GL_TEXTURE_BINDING_2D) == canvas);
  image(GL_RGBA8, kSide, GL_UNSIGNED_BYTE);
}

static void bind_tile(int step) {
  if (step == 0) make_tiles();
  glBindTexture(GL_TEXTURE_2D, tiles[step]);
}

static void ok_multi_bind(int step) {
  bind_tile(step);
  glBindTextures(0, 1, &canvas);
  refill_canvas();
}

static void ok_bind_to_unit(int step) {
  bind_tile(step);
  EXTENSION(glBindMultiTextureEXT)(GL_TEXTURE0, GL_TEXTURE_2D, canvas);
  refill_canvas();
}

static void ok_pop_attrib(int step) {
  if (step == 0) make_tiles();
  glPushAttrib(GL_TEXTURE_BIT);
  glBindTexture(GL_TEXTURE_2D, tiles[step]);
  glPopAttrib();
  refill_canvas();
}

static void ok_bind_compiled(int step) {
  if (step == 0) make_tiles();
  glNewList(1, GL_COMPILE);
  glBindTexture(GL_TEXTURE_2D, tiles[step]);
  glEndList();
  refill_canvas();
}

static void ok_bind_by_list(int step) {
  bind_tile(step);
  if (step == 0) {
    glNewList(1, GL_COMPILE);
    glBindTexture(GL_TEXTURE_2D, canvas);
    glEndList();
  }
  glCallList(1);
  refill_canvas();
}

static void ok_bind_refused(int step) {
  static GLuint volumes[kSteps];
  if (step == 0) make_tiles();
  if (step == 0) glCreateTextures(GL_TEXTURE_3D, kSteps, volumes);
  glBindTexture(GL_TEXTURE_2D, volumes[step]);
  MUST(glGetError() == GL_INVALID_OPERATION);
  refill_canvas();
}

static void ok_pop_client_attrib(int step) {
  static GLuint buffers[kSteps + 1];
  if (step == 0) glCreateBuffers(kSteps + 1, buffers);
  glBindBuffer(GL_ARRAY_BUFFER, buffers[kSteps]);
  glPushClientAttrib(GL_CLIENT_VERTEX_ARRAY_BIT);
  glBindBuffer(GL_ARRAY_BUFFER, buffers[step]);
  glPopClientAttrib();
  MUST(integer(GL_ARRAY_BUFFER_BINDING) == buffers[kSteps]);
  glBufferData(GL_ARRAY_BUFFER, kMiB, NULL, GL_STREAM_DRAW);
}

static void ok_delete_object_arb(int step) {
  const GLuint program = step % 2 ? glCreateProgram() : EXTENSION(glCreateProgramObjectARB)();
  const GLuint shader = glCreateShader(GL_VERTEX_SHADER);
  EXTENSION(glAttachObjectARB)(program, shader);
  EXTENSION(glDeleteObjectARB)(shader);
  EXTENSION(glDeleteObjectARB)(program);
  MUST(!glIsProgram(program) && !glIsShader(shader));
}

// A view keeps the storage alive, and not the view that it was made from.
static void ok_view_of_view(int step) {
  static GLuint latest;
  if (step == 0) {
    glCreateTextures(GL_TEXTURE_2D, 1, &latest);
    glTextureStorage2D(latest, 1, GL_RGBA8, kSide, kSide);
  }
  GLuint view = 0;
  glGenTextures(1, &view);
  glTextureView(view, GL_TEXTURE_2D, latest, GL_RGBA8, 0, 1, 0, 1);
  glDeleteTextures(1, &latest);
  latest = view;
}

static void ok_shared_ext_framebuffer(int step) {
  static EGLContext other;
  if (step == 0) other = eglCreateContext(eglGetCurrentDisplay(), EGL_NO_CONFIG_KHR, first_context, NULL);
  GLuint framebuffer = 1000 + step;
  if (step % 2) EXTENSION(glGenFramebuffersEXT)(1, &framebuffer);
  EXTENSION(glBindFramebufferEXT)(GL_FRAMEBUFFER, framebuffer);
  glBindFramebuffer(GL_FRAMEBUFFER, 0);
  make_current(other);
  MUST(glIsFramebuffer(framebuffer));
  glDeleteFramebuffers(1, &framebuffer);
  make_current(first_context);
}

static void ok_own_names_deleted(int step) {
  const GLuint name = 1000 + step;
  glBindTexture(GL_TEXTURE_2D, name);
  glBindBuffer(GL_ARRAY_BUFFER, name);
  EXTENSION(glBindProgramARB)(GL_FRAGMENT_PROGRAM_ARB, name);
  glNewList(name, GL_COMPILE);
  glEndList();
  glDeleteTextures(1, &name);
  glDeleteBuffers(1, &name);
  EXTENSION(glDeleteProgramsARB)(1, &name);
  glDeleteLists(name, 1);
}

static void ok_untraced_looked_up(int step) {
  (void)step;
  MUST(EXTENSION(glGenFragmentShadersATI));
}

static void ok_untraced_called(int step) {
  (void)step;
  const GLuint shader = EXTENSION(glGenFragmentShadersATI)(1);
  MUST(shader != 0);
  EXTENSION(glDeleteFragmentShaderATI)(shader);
}

// The index buffer is attached by name, and then grows through the binding that this gave it.
static void dsa_element_growth(int step) {
  static GLuint array, indices;
  if (step == 0) {
    glCreateVertexArrays(1, &array);
    glCreateBuffers(1, &indices);  // dsa_element_growth
    glVertexArrayElementBuffer(array, indices);
  }
  glBindVertexArray(array);
  MUST(integer(GL_ELEMENT_ARRAY_BUFFER_BINDING) == indices);
  glBufferData(GL_ELEMENT_ARRAY_BUFFER, (step + 1) * 4 * kKiB, NULL, GL_DYNAMIC_DRAW);
}

static void own_framebuffer_names(int step) {
  EXTENSION(glBindFramebufferEXT)(GL_FRAMEBUFFER, 1000 + step);  // own_framebuffer_names
  MUST(glIsFramebuffer(1000 + step));
  glBindFramebuffer(GL_FRAMEBUFFER, 0);
}

static void own_list_names(int step) {
  glNewList(1000 + step, GL_COMPILE);  // own_list_names
  glEndList();
  MUST(glIsList(1000 + step));
}

static void arb_programs(int step) {
  (void)step;
  GLuint program = 0;
  EXTENSION(glGenProgramsARB)(1, &program);  // arb_programs
  EXTENSION(glBindProgramARB)(GL_FRAGMENT_PROGRAM_ARB, program);
  MUST(EXTENSION(glIsProgramARB)(program));
}

static void arb_shaders(int step) {
  (void)step;
  MUST(EXTENSION(glCreateShaderObjectARB)(GL_VERTEX_SHADER));  // arb_shaders
}

// The type describes the pixels handed in, and not how desktop GL stores them.
static void float_upload(int step) {
  (void)step;
  GLuint texture = 0;
  GLint red_bits = 0;
  glGenTextures(1, &texture);  // float_upload
  glBindTexture(GL_TEXTURE_2D, texture);
  image(GL_RGBA, kSide, GL_FLOAT);
  glGetTexLevelParameteriv(GL_TEXTURE_2D, 0, GL_TEXTURE_RED_SIZE, &red_bits);
  MUST(red_bits == 8);
}

static void image_of_deleted_texture(int step) {
  (void)step;
  GLuint texture = 0;
  glCreateTextures(GL_TEXTURE_2D, 1, &texture);
  glTextureStorage2D(texture, 1, GL_RGBA8, kSide, kSide);
  EGLDisplay display = eglGetCurrentDisplay();
  void* source = (void*)(size_t)texture;
  MUST(eglCreateImage(display, first_context, EGL_GL_TEXTURE_2D, source, NULL));  // image_of_deleted_texture
  glDeleteTextures(1, &texture);
}

static void end_frame(void) {
  glFinish();
  MUST(glGetError() == GL_NO_ERROR);
}

int main(int count, char** arguments) {
  const struct Case cases[] = {
      CASE(ok_multi_bind),         CASE(ok_bind_to_unit),
      CASE(ok_pop_attrib),         CASE(ok_bind_compiled),
      CASE(ok_bind_by_list),       CASE(ok_bind_refused),
      CASE(ok_pop_client_attrib),  CASE(ok_delete_object_arb),
      CASE(ok_view_of_view),       CASE(ok_shared_ext_framebuffer),
      CASE(ok_own_names_deleted),  CASE(ok_untraced_looked_up),
      CASE(ok_untraced_called),    CASE(dsa_element_growth),
      CASE(own_framebuffer_names), CASE(own_list_names),
      CASE(arb_programs),          CASE(arb_shaders),
      CASE(float_upload),          CASE(image_of_deleted_texture),
  };
  MUST(count == 2);
  first_context = open_gl("compatibility");
  RUN_CASE(cases, arguments[1], end_frame);
}
