#pragma once

#include "format/event_buffer.h"

namespace gpuleak {

// Starts gpuleak-writer for this trace, and returns the buffer that they will share, or null. It takes no lock of
// libc's and leaves no child, so any hook may call it, with signals deferred.
EventBuffer* start_writer_process(const ProcessRecord& process, const Path& trace, int trace_descriptor);

}  // namespace gpuleak
