#pragma once

namespace gpuleak {

// Starts a detached thread with every signal blocked. Call it as our own work, so that it is not recorded.
[[nodiscard]] bool start_own_thread(void* (*run)(void*));

}  // namespace gpuleak
