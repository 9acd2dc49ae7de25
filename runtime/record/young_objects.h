// Most objects die young, and a pair that came and went within milliseconds says nothing about growth. So once a
// thread allocates fast, its small allocations wait in a table, and only the survivors reach the log. The first few of
// every few milliseconds are always logged, which keeps each busy site in view.
//
// The table is a mapped file, so a kill loses none of it.
#pragma once

#include "runtime/format/event.h"

namespace gpuleak {

// For acquires that only a release by handle, or the end of their context, can undo.
void record_young(const Event& event);

// Call it before the real release, while the handle cannot go to another thread. If it returns true, the object never
// reaches the log and its release must not either; should the release then fail, pass `event` to record().
bool take_young(uint64_t handle, Resource space, Event& event);

// Moves the survivors to the log: before anything that must see them there.
void log_young_objects();

}  // namespace gpuleak
