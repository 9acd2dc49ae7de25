// From 3.12 sys.monitoring tells of the backward jumps and the calls of single code objects. That counts the loops that
// have no iterator to read, and handlers.
#pragma once

#include <optional>

#include "cpython/objects.h"

namespace gpuleak::cpython {

// These run on the thread concerned, between two instructions.
struct Listener {
  enum class Jump : uint8_t { counted, needed_a_look, unwanted };
  Jump (*jumps_back)(const char* frame, Object code, int target);
  void (*starts)(const char* frame);
};
void prepare_to_watch(const Module& interpreter, const Listener& listener);

// Returns whether the code, which is running, is about to be watched.
bool ask_to_watch(Object code);

// `head` is a loop's, or -1 for the calls of the code. Each event costs time, so those that are many beside the looks
// at their loop are switched off for good.
bool is_watched(Object code, int head);
bool is_too_costly(Object code, int head);
void excuse_cost(Object code, int head);

// The calls by a library since this was last asked. After `step` more, the caller's next allocation is looked at.
std::optional<uint64_t> take_calls(Object code, uint64_t key, uint64_t step);
// The same for all handlers that were ever asked about, by their keys.
void take_all_calls(void (*add)(uint64_t key, uint64_t calls));

}  // namespace gpuleak::cpython
