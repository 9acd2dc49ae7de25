// The process's one trace. Nothing here throws, aborts, or takes a lock that another thread could strand. When it
// cannot go on it says so once, marks the trace, and from then on ignores what it is given.
#pragma once

#include <string_view>

#include "runtime/record/hook_scope.h"
#include "runtime/record/process_state.h"

namespace gpuleak {

// Opens the trace at once if the user chose a folder, so that a process with no events still shows as traced.
void start_recording();

// Call it while the process may still make files in the trace folder, if it is about to lose that right.
void secure_recording();

// Brings the file up to date for a reader that the process is about to ask.
void flush_trace();

// For a process that is ending. Recording goes on.
void settle_trace(bool may_fold);

inline bool is_recording() {
  const ProcessState* state = process_state();
  return state != nullptr && state->phase.load(std::memory_order_relaxed) != Phase::stopped;
}
inline bool has_trace() { return is_recording() && process_state()->phase == Phase::recording; }

// What an event that ends something has as its `began`, if this is asked before its call.
inline uint64_t newest_sequence() {
  const ProcessState& state = *process_state();
  const EventBuffer* buffer = state.buffer.load(std::memory_order_acquire);
  return buffer != nullptr ? buffer->sequence.load(std::memory_order_acquire) : state.log.sequence();
}

// Fills in the number, the time, the thread and its work, and writes the event.
void record(Event&& event);
inline void record(const Event& event) { record(Event(event)); }

// Writes a record that is no event and no definition.
void write_record(RecordType type, Bytes payload);

// Told of each event once it is written, and of those that only pass through the table of recent allocations.
inline std::atomic<void (*)(const Event&)> event_observer;
inline void observe(const Event& event) {
  if (const auto observer = event_observer.load(std::memory_order_relaxed)) observer(event);
}

// Definitions are written once, before the first record that uses their id.
void define(RecordType type, Bytes payload);
// The same for a payload that begins with room for its id, which is a hash of the rest.
uint64_t define_by_content(RecordType type, std::span<std::byte> payload);
void note(NoteCode code, std::string_view subject);

// Stacks that were defined in an earlier generation may have been dropped from the trace.
inline uint64_t stack_generation() {
  const EventBuffer* buffer = process_state()->buffer.load(std::memory_order_acquire);
  return buffer != nullptr ? buffer->stack_generation.load(std::memory_order_relaxed) : 0;
}

// Counts launches, draws and waits, and now and then writes a pulse, for which it asks which device has the work.
void record_work(uint32_t calls, int8_t (*device)() = nullptr);

}  // namespace gpuleak
