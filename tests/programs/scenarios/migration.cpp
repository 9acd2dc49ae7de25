// A renderer under nn.DataParallel, after nvdiffrast's bug reports. Every step runs on a new thread, which takes a
// long-lived EGL context, maps and unmaps a buffer that CUDA shares, and lets the context go. Every call balances.
#include <GLES3/gl3.h>
#include <sys/resource.h>

#include <csignal>
#include <vector>

#include "offscreen.h"
#include "scenario.h"

namespace {

struct Renderer {
  explicit Renderer(int device) : cuda(use_device(device)), kernel(load_kernel()) {
    GLuint vertices = 0;
    warm_up();
    glGenBuffers(1, &vertices);
    glBindBuffer(GL_ARRAY_BUFFER, vertices);
    glBufferData(GL_ARRAY_BUFFER, kMiB, nullptr, GL_DYNAMIC_DRAW);
    ok(cuGraphicsGLRegisterBuffer(&shared, vertices, 0));
    make_current(EGL_NO_CONTEXT);
  }

  void forward(int step) {
    CHECK(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl));  // takes the context
    ok(cuCtxSetCurrent(cuda));
    ok(cuGraphicsMapResources(1, &shared, nullptr));
    launch(kernel);  // launches
    ok(cuGraphicsUnmapResources(1, &shared, nullptr));
    render_frame(step);
    make_current(EGL_NO_CONTEXT);
  }

  EGLContext gl = open_context(EGL_OPENGL_ES_API);
  CUcontext cuda;
  CUfunction kernel;
  CUgraphicsResource shared{};
};

void end_by(const std::string& ending) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  if (ending != "exit") std::raise(ending == "segfault" ? SIGSEGV : SIGKILL);
}

}  // namespace

int main(int count, char** arguments) {
  // `devices` has a digit for each ordinal. From step `dedicated_from` on, one lasting thread does the work.
  const Settings settings(
      count, arguments,
      {{"steps", "120"}, {"pause_ms", "20"}, {"devices", "0"}, {"dedicated_from", "1000000"}, {"ending", "exit"}});
  std::vector<Renderer> renderers;
  for (const char digit : settings.text("devices")) renderers.emplace_back(digit - '0');
  Worker dedicated;
  for (int step = 0; step < settings.number("steps"); ++step) {
    for (Renderer& renderer : renderers) {
      const auto forward = [&] { renderer.forward(step); };
      if (step >= settings.number("dedicated_from")) {
        dedicated.run(forward);
      } else {
        std::thread(forward).join();  // starts the threads
      }
    }
    usleep(settings.number("pause_ms") * 1000);
  }
  end_by(settings.text("ending"));
}
