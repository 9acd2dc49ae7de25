// A packaged library in the manner of dlib. It starts a thread for each task, unless told to keep one.
#pragma once

#include <cstddef>

namespace inference {

// Each thread that runs a task gets a workspace, which is freed only by stop().
void start(bool keeps_its_thread, size_t workspace_bytes);
// False when the device is out of memory.
bool run_task();
void stop();

}  // namespace inference
