#pragma once

#include <atomic>
#include <cstdio>
#include <thread>

#include "report/render/text.h"

namespace gpuleak {

// Colour only on a terminal, and not under NO_COLOR.
TextStyle style_for(FILE* stream, bool verbose);

// On stderr, with the home folder hidden.
void print_error(const std::string& text);

// Appears on stderr, if that is a terminal, once it has lived for more than a second.
class ProgressLine {
 public:
  explicit ProgressLine(size_t total);
  void set(size_t done) { done_ = done; }

 private:
  void show(const std::stop_token& stop, size_t total) const;

  std::atomic<size_t> done_ = 0;
  std::jthread thread_;
};

}  // namespace gpuleak
