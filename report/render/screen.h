// Lines for a terminal: wrapped, labelled, perhaps coloured, and never holding a control character from the program.
#pragma once

#include <string>
#include <string_view>

#include "report/model/report.h"

namespace gpuleak {

enum class Ink { plain, bold, dim, red, yellow, green };

inline Ink ink_of(Severity severity) {
  return severity == Severity::error ? Ink::red : severity == Severity::warning ? Ink::yellow : Ink::dim;
}
inline Ink ink_of(Verdict verdict) {
  return verdict == Verdict::leak ? Ink::red : verdict == Verdict::clean ? Ink::green : Ink::yellow;
}

class Screen {
 public:
  Screen(bool colour, size_t width) : colour_(colour), width_(width) {}

  // `lead` in its ink, then `text`, wrapped under its own beginning.
  void line(std::string_view lead, Ink ink, std::string_view text, Ink text_ink = Ink::plain);
  void field(std::string_view label, std::string_view text, Ink ink = Ink::plain);

  // Left for the terminal to wrap, so that a script finds all of it on one line.
  void unwrapped_line(std::string_view lead, Ink ink, std::string_view text);

  // Cut to one row.
  void clipped_line(std::string_view lead, Ink ink, std::string_view text, Ink text_ink = Ink::plain);
  void clipped_field(std::string_view label, std::string_view text, Ink ink = Ink::plain);
  void blank() { text_ += '\n'; }

  size_t rows() const;
  const std::string& text() const { return text_; }

 private:
  size_t room_after(std::string_view lead) const;
  std::string inked(std::string_view text, Ink ink) const;

  bool colour_;
  size_t width_;
  std::string text_;
};

}  // namespace gpuleak
