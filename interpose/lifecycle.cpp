// The library's own beginning and end, and its one public function.
#include "interpose/audit/audit.h"
#include "runtime/record/recorder.h"
#include "runtime/record/this_thread.h"

namespace gpuleak {
namespace {

[[gnu::constructor]] void begin() {
  const OwnWork own_work;
  start_recording();
}

// Recording goes on: other libraries' destructors and threads may still release things.
[[gnu::destructor]] void end() {
  const OwnWork own_work;
  if (!is_recording()) return;
  audit_process();
  if (has_trace()) record({.op = Op::exit});
  settle_trace();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void gpuleak_step() {
  if (this_thread.busy) return;
  const OwnWork own_work;
  record({.op = Op::step});
}

}  // namespace gpuleak
