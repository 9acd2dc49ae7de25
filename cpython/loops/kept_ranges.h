// Before 3.12 nothing tells when a loop is left, or whether it ran out, broke off or raised. But a range's iterator can
// be kept until then and asked. It refers to no other object, so the program cannot tell that it lives longer.
#pragma once

#include "cpython/loops/peek.h"

namespace gpuleak::cpython {

void prepare_to_keep_ranges(const Module& interpreter);

// Whether it is now kept, for which the caller must happen to hold the GIL. These two are for one thread at a time.
bool keep_range(Peek& peek, Object iterator);

// In a forked child, which keeps its own.
void forget_parents_ranges();

// Returns how many items it gave.
uint64_t let_go_of_range(Object iterator);

}  // namespace gpuleak::cpython
