// What can be judged only of a job as a whole. It is told the order in which things happened, and no times.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// Whether a process did enough to tell a leak by.
struct Length {
  bool is_enough = false;
  const Cause* undecided = nullptr;  // a pile that is too short to tell
  bool has_begun_a_pile = false;     // of GPU objects, which need not be evenly spaced yet
};
Length length_of(const Profile& profile, const std::vector<Cause>& causes);

struct Life {
  size_t began = 0, ended = 0;  // places in the order of all the job's beginnings and endings
  std::optional<size_t> parent;
  double calls = 0;
  bool is_worker = false;
  bool is_tool = false;                              // it ran no code of the user's, served nobody, and ended by itself
  bool has_own_code = false, may_be_driver = false;  // Python code that is not installed; only such as is, and no GPU
};

// A process gives back all that it holds when it ends.
struct Standing {
  bool was_outlived =
      false;                 // or was a lesser step; so what it built, as a compiler does, is gone when the job goes on
  bool only_drives = false;  // as nbconvert does, which collects its kernel's outputs
  bool is_replaced = false;  // a worker, which therefore never fills the memory
  bool is_most_of_job = false;

  // What its growth on the host becomes, if it is excused.
  std::optional<std::pair<Kind, Reason>> excuse(double bytes) const;
};
std::vector<Standing> standings_of(const std::vector<Life>& lives);

// Of piles that each have a limit, and share one memory.
struct Limited {
  double still_to_come = 0, room = 0;
};
bool fit_together(std::span<const Limited> piles);

}  // namespace gpuleak
