// What keeps a cause's objects alive, from the walks of Python's objects that the trace has.
#pragma once

#include "report/profile/profile.h"

namespace gpuleak {

// Why the memory stays.
enum class Retention {
  unknown,
  container,
  graph,
  view,
  callbacks,
  stored_exception,
  handled_exception,
  cache_on_self,
  closure,
  cycle,
  registry,
  chain,
};

struct HolderOf {
  StepId step = 0;
  double share = 0;  // of what the cause held at that walk
  double bytes = 0;  // that it held then
  Retention retention = Retention::unknown;
};

struct Holders {
  const Walk* walk = nullptr;  // null if none came at a time that tells
  std::vector<HolderOf> list;  // the largest first
  double unreached = 0;        // the share that no object led to
};

Level held_at(const Walk& walk, const Group& sites);

// Of the walks that tell, it takes the one at which these sites held the most, or else the last one after a failed
// request.
Holders find_holders(const Profile& profile, const Group& sites, bool at_failure = false);

// From the root to `last`.
std::vector<const StepRecord*> path_to(const Walk& walk, StepId last);

inline std::string_view text_in(const std::array<char, 64>& text) {
  return {text.data(), strnlen(text.data(), text.size())};
}

}  // namespace gpuleak
