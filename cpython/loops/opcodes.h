// What each version's instructions do to the flow of control.
#pragma once

#include <cstdint>

namespace gpuleak::cpython {

// A branch may go on to the next instruction, and a jump never does.
enum class Role : char {
  plain = '.',
  unknown = '?',
  stop = 's',
  branch_forward = 'j',
  jump_forward = 'J',
  branch_back = 'b',
  jump_back = 'B',
  branch_to = 'a',
  jump_to = 'A',
  quiet_jump_back = 'w',  // within an `await`, or out of an exception's handler
  for_iter = 'f',
  extended_argument = 'x',
  nothing = 'n',
  yield = 'y',
  call = 'c',
  constant = 'k',
  small_int = 'm',
  // sys.monitoring has moved the real opcode to a table.
  monitored_line = 'l',
  monitored_instruction = 'i',
};

struct Opcode {
  uint8_t plain;   // neither specialised nor instrumented
  uint8_t caches;  // the code units after it that are not instructions
  Role role;
};
Opcode opcode_of(int minor, uint8_t number);

}  // namespace gpuleak::cpython
