// gl_frames frames|unhooked COUNT: draws small frames as a simulator's renderer does, or makes a call with no hook.
#include <GLES3/gl3.h>
#include <string.h>

#include "offscreen.h"

enum { kDrawsPerFrame = 20 };

static void attach(GLuint program, GLenum stage, const char* source) {
  const GLuint shader = glCreateShader(stage);
  glShaderSource(shader, 1, &source, NULL);
  glCompileShader(shader);
  glAttachShader(program, shader);
}

static void draw_frames(long count) {
  const GLuint program = glCreateProgram();
  attach(program, GL_VERTEX_SHADER, "attribute vec4 place; void main() { gl_Position = place; }");
  attach(program, GL_FRAGMENT_SHADER, "void main() { gl_FragColor = vec4(0, 1, 0, 1); }");
  glLinkProgram(program);
  glUseProgram(program);
  glEnableVertexAttribArray(0);
  for (long frame = 0; frame < count; frame++) {
    const float triangle[] = {-0.5f, -0.5f, 0.5f, -0.5f, 0, 0.5f};
    GLuint vertices;
    glGenBuffers(1, &vertices);
    glBindBuffer(GL_ARRAY_BUFFER, vertices);
    glBufferData(GL_ARRAY_BUFFER, sizeof triangle, triangle, GL_STREAM_DRAW);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    for (int draw = 0; draw < kDrawsPerFrame; draw++) glDrawArrays(GL_TRIANGLES, 0, 3);
    render_frame((int)frame);
    glDeleteBuffers(1, &vertices);
  }
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  if (strcmp(arguments[1], "frames") == 0) {
    draw_frames(atol(arguments[2]));
  } else {
    for (long left = atol(arguments[2]); left > 0; left--) glClearColor(0, 1, 0, 1);
  }
  CHECK(glGetError() == GL_NO_ERROR);
  close_context(context);
}
