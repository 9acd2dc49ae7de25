// Where CPython keeps what a traceback needs, as byte offsets on 64-bit machines.
#pragma once

#include <array>
#include <cstdint>

namespace gpuleak {

struct PythonLayout {
  uint8_t minor;
  bool free_threaded;
  uint8_t thread_frame;  // in 3.11 and 3.12 this leads to a _PyCFrame
  int8_t cframe_frame;
  uint8_t frame_previous, frame_code, frame_instruction, frame_owner;
  uint8_t code_file, code_first_line, code_lines, code_bytecode, code_first_traceable;
  uint8_t ascii_text, wide_text;
  uint8_t text_kind_bit;

  // The object header is two words longer without the GIL.
  constexpr unsigned after_header(unsigned offset) const { return offset + (free_threaded ? 16 : 0); }
  constexpr unsigned object_type() const { return after_header(8); }
  constexpr unsigned object_length() const { return after_header(16); }
  constexpr unsigned text_hash() const { return after_header(24); }
  constexpr unsigned text_state() const { return after_header(32); }
  constexpr unsigned bytes_data() const { return after_header(32); }
  constexpr unsigned code_name() const { return code_file + 8; }
};

inline constexpr auto kPythonLayouts = std::to_array<PythonLayout>({
    {9, false, 24, -1, 24, 32, 104, 0, 104, 40, 120, 0, 0, 48, 72, 2},
    {10, false, 24, -1, 24, 32, 96, 0, 104, 40, 120, 0, 0, 48, 72, 2},
    {11, false, 56, 8, 48, 32, 56, 69, 112, 72, 136, 184, 168, 48, 72, 2},
    {12, false, 56, 0, 8, 0, 56, 70, 112, 68, 136, 192, 176, 40, 56, 2},
    {13, false, 72, -1, 8, 0, 56, 70, 112, 68, 136, 200, 184, 40, 56, 2},
    {13, true, 72, -1, 8, 0, 56, 70, 128, 84, 152, 216, 200, 56, 72, 2},
    {14, false, 72, -1, 8, 0, 56, 74, 112, 68, 136, 208, 192, 40, 56, 2},
    {14, true, 72, -1, 8, 0, 56, 78, 128, 84, 152, 232, 208, 56, 72, 8},
    {15, false, 72, -1, 8, 0, 56, 74, 112, 68, 136, 208, 192, 40, 56, 2},
    {15, true, 72, -1, 8, 0, 56, 78, 128, 84, 152, 232, 208, 56, 72, 8},
});

}  // namespace gpuleak
