// How a busy process records: into the buffer that it shares with its writer process. See format/event_buffer.h.
#pragma once

#include "runtime/record/process_state.h"

namespace gpuleak {

// This numbers the event.
void write_to_buffer(ProcessState& state, EventBuffer& buffer, Event& event);
void write_to_buffer(ProcessState& state, EventBuffer& buffer, RecordType type, Bytes payload);

// For a thread that has left a hook in the middle of a record.
void release_chunk_of_this_thread();

// Waits for the writer, which may not outlive the process if both are in a container.
void flush_buffer_at_exit(ProcessState& state, EventBuffer& buffer);

}  // namespace gpuleak
