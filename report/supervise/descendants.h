#pragma once

#include <vector>

namespace gpuleak {

struct Descendant {
  int pid = 0, parent = 0;
  bool is_forked = false;  // and has not called exec since
};

// `root` first.
std::vector<Descendant> descendants(int root);

}  // namespace gpuleak
