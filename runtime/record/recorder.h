// The process's one trace. Nothing here throws, aborts or waits for the program; when it cannot go on it says so once,
// marks the trace, and from then on ignores what it is given. A forked child starts a trace of its own.
#pragma once

#include <string_view>

#include "runtime/format/event.h"
#include "runtime/format/records.h"
#include "runtime/format/young.h"
#include "runtime/support/lossy_cache.h"

namespace gpuleak {

// Opens the trace at once if the user chose a folder, so that a process with no events still shows as traced.
void start_recording();

struct Settings;
const Settings& recording_settings();

bool is_recording();
bool has_trace();
bool was_forked();

// How many events have been written, modulo 2^32.
uint32_t events_written();

// Fills in the time, the thread and its work, and writes the event.
void record(Event event);
// The same for a meter's reading. It asks `is_settled(since)` under the lock, so that no call's event can slip in
// between.
void record_reading(Event event, bool (*is_settled)(uint32_t), uint32_t since);

// For an event that has been waiting, and has its time and thread already.
void record_as_it_is(const Event& event);
uint64_t trace_time(uint64_t monotonic_ns);

// Null until it has been opened, and if it cannot be.
YoungTable* young_table();
YoungTable* open_young_table();

// Leaves the trace as small as it can be. Recording goes on.
void settle_trace();

// Definitions are written once, before the first record that uses their id.
bool is_defined(uint64_t id);
void define(RecordType type, Bytes payload);

// From the hash of a raw stack to its id in this trace.
using StackIds = LossyCache<16384>;
StackIds& stack_ids();

// Zeroed memory, which a forked child finds zeroed again.
inline constexpr size_t kFreshBytes = 64;
void* fresh_in_each_process();

uint64_t resident_bytes_of_tracer();

void note(NoteCode code, std::string_view subject);

// Counts a launch, a draw or a wait, and now and then writes a pulse.
void record_work(uint32_t amount);

}  // namespace gpuleak
