// A code object's instructions as a graph, with the depth of the value stack before each.
#pragma once

#include "cpython/loops/opcodes.h"
#include "cpython/objects.h"

namespace gpuleak::cpython {

inline constexpr int32_t kNowhere = -1;

struct Instruction {
  int32_t next, target, handler;  // where control can go, or kNowhere
  int32_t argument;
  int32_t depth, handler_depth;  // kNowhere if it is never reached
  uint32_t line;
  uint8_t opcode;
  Role role;                    // zero for a cache
  bool is_reached, leads_back;  // for whoever searches the graph
};

// False if the interpreter lacks what decode() needs.
bool prepare_to_decode(const Module& interpreter);

// One entry for each code unit. False if an instruction is not known. If the depths disagree, none has a depth.
bool decode(Object code, PageVector<Instruction>& instructions);

}  // namespace gpuleak::cpython
