// Decides when Python's objects are walked, and gets the walk a moment at which that is safe.
#pragma once

#include <cstdint>

namespace gpuleak {

// At start-up. Nothing more happens unless the process turns out to run Python.
void expect_python();

// A release's event has no size, so these are told.
void count_heap_bytes(int64_t change);
void count_tensor_bytes(int64_t change);

// Outside the budget. The caller holds the interpreter's lock.
void walk_now();

// The main thread is asked first, and may be asleep. Call this where libc holds no lock, so a thread can be started.
void walk_if_main_thread_will_not();

}  // namespace gpuleak
