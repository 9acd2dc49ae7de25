// Adds up each loop's iterations over all of its executions, and decides when they are worth an event.
#pragma once

#include <array>
#include <span>

#include "format/event.h"

namespace gpuleak::cpython {

struct LoopTotal {
  uint64_t key;
  uint64_t stack, stack_generation;  // 0 until the loop is worth reporting
  uint64_t count, unwritten;
  uint64_t executions;  // that were seen
  uint64_t doubt;       // how many iterations may have been missed
  uint64_t written_at;  // the process's sequence number
  uint32_t last_line;
  LoopKind kind;
  bool is_minor;  // it is beneath a loop that has gone round many times

  void add(uint64_t iterations) {
    count += iterations;
    unwritten += iterations;
  }
  // The iterations that may pass between two events.
  uint64_t step() const { return 1 + count / (is_minor ? 16 : 256); }
  // To within one iteration, or 2%.
  bool is_exact() const { return doubt <= 1 || doubt <= count / 50; }
  bool is_due() const;
  void write(uint64_t round, uint64_t planned, bool has_ended);
};

// Bounded, and for one thread at a time. Zeroed memory is an empty one.
class LoopTotals {
 public:
  // A new loop replaces the least of its neighbours.
  LoopTotal& of(uint64_t key);
  void write_all();

 private:
  static constexpr size_t kWays = 8;
  std::array<std::array<LoopTotal, kWays>, 256> sets_;
};

}  // namespace gpuleak::cpython
