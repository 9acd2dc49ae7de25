// Decodes a code object's table of lines, in the form of each version.
#pragma once

#include <climits>
#include <cstdint>
#include <span>

namespace gpuleak {
namespace line_tables {

void read_3_9(std::span<const uint8_t> table, int line, auto& visit) {
  int end = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    if (!visit(end += table[at], line)) return;
    line += static_cast<int8_t>(table[at + 1]);
  }
  visit(INT_MAX, line);
}

void read_3_10(std::span<const uint8_t> table, int line, auto& visit) {
  int end = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const bool has_line = table[at + 1] != 0x80;
    if (has_line) line += static_cast<int8_t>(table[at + 1]);
    if (!visit(end += table[at], has_line ? line : 0)) return;
  }
}

inline int signed_varint(std::span<const uint8_t> bytes) {
  uint32_t value = 0;
  for (size_t at = 0; at < bytes.size() && at < 5; ++at) {
    value |= (bytes[at] & 0x3fU) << (6 * at);
    if ((bytes[at] & 0x40) == 0) break;
  }
  return static_cast<int>(value >> 1) * ((value & 1) != 0 ? -1 : 1);
}

void read_from_3_11(std::span<const uint8_t> table, int line, auto& visit) {
  constexpr int kFirstShortStep = 10, kFirstLongStep = 13, kNoLine = 15;
  int end = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    if ((table[at] & 0x80) == 0) continue;  // not the start of an entry
    const int kind = (table[at] >> 3) & 15;
    if (kind >= kFirstShortStep && kind < kFirstLongStep) line += kind - kFirstShortStep;
    if (kind >= kFirstLongStep && kind < kNoLine) line += signed_varint(table.subspan(at + 1));
    if (!visit(end += 2 * ((table[at] & 7) + 1), kind == kNoLine ? 0 : line)) return;
  }
}

}  // namespace line_tables

// Calls `visit(end, line)` for each run of instructions until it returns false. `end` is the byte after the run.
void for_each_line(int minor, std::span<const uint8_t> table, int first_line, auto visit) {
  if (minor == 9) return line_tables::read_3_9(table, first_line, visit);
  if (minor == 10) return line_tables::read_3_10(table, first_line, visit);
  line_tables::read_from_3_11(table, first_line, visit);
}

// The source line of the instruction at byte `offset` of a code object of CPython 3.`minor`, or 0 if it has none.
uint32_t python_line(int minor, std::span<const uint8_t> line_table, int first_line, int offset);

}  // namespace gpuleak
