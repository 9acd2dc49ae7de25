// In a steady loop everything correlates with everything. So while the meter is growing, a few calls of each kind get a
// reading just before and just after them, which shows where the memory goes.
#pragma once

#include "format/event.h"

namespace gpuleak {

class Probe {
 public:
  // Does nothing if another probe is under way, this kind of call has had its share, or the time budget is spent.
  void begin(const char* call, Novelty novelty);
  // A call that is known to be on one device says nothing about the others.
  void end(uint64_t stack, int8_t device = kNoDevice);

  bool is_active() const { return active_; }

 private:
  bool active_ = false;
  Novelty novelty_{};
};

}  // namespace gpuleak
