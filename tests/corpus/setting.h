// All that varies between runs whatever their family: length, pace, what else is seen, and how the run ends.
#pragma once

#include <string>

#include "tests/corpus/random.h"

namespace gpuleak::corpus {

enum class Exit { tidy, untidy, killed };

struct Setting {
  int steps = 0;
  double step_seconds = 0, jitter = 0;
  double first_step_seconds = 0;  // on top of the usual: compiling, autotuning
  double idle_before = 0, idle_after = 0;
  int pauses = 0;
  int set_up_objects = 0;
  bool is_observed = false;  // its loops are, as in Python; otherwise they are a native program's
  bool marks = false;
  int work = 0;     // launches in each step
  int traffic = 0;  // lines that allocate and free in each step
  bool meter = false, uses_gl = false;
  Exit exit = Exit::tidy;

  double loop_seconds() const { return steps * step_seconds; }
  bool shows_its_loop() const { return is_observed || marks || work != 0 || traffic != 0; }
};

Setting draw_setting(Random& random);
std::string text_of(const Setting& setting);

}  // namespace gpuleak::corpus
