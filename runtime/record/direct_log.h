// How a process records until it is busy: each event is in the file before its call returns. That costs a few system
// calls, and nothing while the process is quiet. Once they add up, a writer process is started and takes over.
#pragma once

#include "format/event_buffer.h"
#include "storage/trace_file.h"
#include "support/mutex.h"

namespace gpuleak {

struct ProcessState;

// Zeroed memory is a log that has not begun.
class DirectLog {
 public:
  void begin(ProcessState& state);

  // These return false if the writer has taken over, and must be given the record instead.
  bool write(ProcessState& state, Event& event);
  bool write(ProcessState& state, RecordType type, Bytes payload);

  // For a process that is about to lose the right to make files in the trace folder.
  void start_writer_now(ProcessState& state);

  // The last chance to write what has been waiting for a descriptor, and to let a starting writer take over.
  void settle(ProcessState& state);

  // For when the writer cannot do so.
  void mark_stopped(int cause);

  uint64_t sequence() const { return sequence_.load(std::memory_order_acquire); }

 private:
  int open_file();
  int write_backlog();
  void flush(ProcessState& state);
  bool wants_writer(uint64_t began_ns);
  void start_writer();
  void hand_over(ProcessState& state, bool may_wait);
  void stop(ProcessState& state, int cause);

  Mutex lock_;
  std::atomic<uint64_t> sequence_;
  ProcessRecord process_;
  Path path_;
  TraceFile file_;
  RecordBytes backlog_;
  uint64_t paid_until_;
  uint64_t writer_tried_at_;  // a sequence number
  EventBuffer* offered_;      // to a writer that is starting
};

}  // namespace gpuleak
