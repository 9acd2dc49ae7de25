// The standard library's queues keep their limit in an attribute, beside the container that has their items.
#pragma once

#include "cpython/objects.h"

namespace gpuleak::cpython {

// The `maxsize` of a queue.Queue, an asyncio.Queue or a subclass of either, if it has one and `items` is its container.
std::optional<uint64_t> limit_of_queue(Object owner, Object items);

}  // namespace gpuleak::cpython
