// Calls that come about once a frame. They tell a program that renders with level memory from one that is idle.
// Draw calls are left alone, since a frame can have thousands.
#include "interpose/gl/gl_call.h"

namespace gpuleak {

GL_HOOK_AS(Call, glClear, kDraws);
GL_HOOK_AS(Call, glClearBufferfv, kDraws);
GL_HOOK_AS(Call, glClearNamedFramebufferfv, kDraws);
GL_HOOK_AS(Call, glDispatchCompute, kDraws);
GL_HOOK_AS(Call, glFlush, kDraws);
GL_HOOK_AS(Call, glFinish, kDraws);
GL_HOOK_AS(Call, glReadPixels, kDraws);

}  // namespace gpuleak
