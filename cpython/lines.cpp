#include "cpython/lines.h"

namespace gpuleak {

uint32_t python_line(int minor, std::span<const uint8_t> line_table, int first_line, int offset) {
  if (offset < 0) return first_line;
  int found = 0;
  for_each_line(minor, line_table, first_line, [&](int end, int line) {
    if (offset < end) found = line;
    return offset >= end;
  });
  return found > 0 ? found : 0;
}

}  // namespace gpuleak
