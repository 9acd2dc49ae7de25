// Finds the loops of a code object in its bytecode. It needs no GIL: another thread can only replace an instruction
// with another form of the same one.
#pragma once

#include <optional>

#include "cpython/loops/bytecode.h"

namespace gpuleak::cpython {

// Places are in code units, of two bytes.
struct LoopShape {
  static constexpr int32_t kUnknown = INT32_MIN;

  int32_t head, second_head;     // where its backward jumps go; `continue` in a `while` may have its own
  int32_t end;                   // after the last of its instructions that follow `head`
  int32_t cold_begin, cold_end;  // its `except` blocks, which from 3.12 are at the end of the code
  uint32_t first_line, last_line;
  int32_t slot;    // of a `for`'s iterator among the frame's variables and values, or kUnknown
  int32_t origin;  // the first value if it is over a range: 0 unless the call says otherwise, or kUnknown
  bool is_for;
  bool tests_first;  // so its last backward jump begins no iteration
  bool can_break;    // or return
  bool yields_once;  // in every iteration

  bool has_in_body(int place) const { return place >= head && place < end; }
  bool contains(int place) const { return has_in_body(place) || (place >= cold_begin && place < cold_end); }
  bool begins_at(int place) const { return place == head || place == second_head; }
};

struct CodeShape {
  uint64_t key;   // by content
  uint64_t cell;  // for a statement of a notebook's cell, a hash of the cell's file name
  uint32_t first_loop;
  uint32_t first_line;
  uint16_t loop_count;
  bool is_users, is_of_import, can_be_handler, can_suspend;
};

// A bounded cache, for one thread at a time. Zeroed memory is an empty one.
class Shapes {
 public:
  // Empties it if it is full.
  void make_room();
  // The code object must be alive.
  CodeShape of(Object code);
  // Outer loops come first. They last until the next call of make_room().
  std::span<const LoopShape> loops_of(const CodeShape& code) const {
    return std::span(loops_).subspan(code.first_loop, code.loop_count);
  }

 private:
  static constexpr size_t kCodes = 2048, kWays = 4, kMostLoopsInCode = 128;

  std::array<CodeShape, kCodes> codes_;
  std::array<LoopShape, 4096> loops_;
  uint32_t loop_count_;
  PageVector<Instruction> instructions_;
};

}  // namespace gpuleak::cpython
