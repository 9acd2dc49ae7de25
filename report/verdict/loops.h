// Recovers the loop in which something grew, from the call paths that recur together with it.
#pragma once

#include <map>

#include "report/profile/profile.h"
#include "report/verdict/estimate.h"

namespace gpuleak {

// What else the process did during a rise, and after it.
struct Surroundings {
  size_t loop_start = 0;     // the slot in which the work that went with it began
  double rounds_share = 0;   // of that work's calls up to the end of the rise, those that came during it
  bool has_company = false;  // something was given back, launched or marked meanwhile
  bool loop_goes_on = false;
  bool moves_on = false;    // to lines of the user's that had not acquired before
  double kept_share = 0;    // of the bytes that were acquired meanwhile
  double later_cells = 0;   // the share of the run in which a notebook's cells worked after it
  double earlier_work = 0;  // the share of the run before `loop_start` in which things were given back
};

struct Iterations {
  double count = 0;  // 0 if the run shows no loop
  bool is_precise = false;
};

class Loops {
 public:
  Loops(Profile& profile, bool with_host);

  const Surroundings& around(const Estimate& growth, const Clock& clock);
  Iterations iterations(const Estimate& growth, const Group& own);

  // The last in which a notebook's cell acquired anything.
  size_t last_slot_of_cells() const { return last_slot_of_cells_; }

  // The frame of this stack that is in the loop's body.
  PlaceId body(uint64_t stack, const Estimate& growth);

 private:
  struct Recurring {
    SiteId id;
    size_t path, first, last;
  };
  using Span = std::pair<size_t, size_t>;
  struct Count {
    double calls, samples;
    bool is_exact;
  };

  Span rounded(size_t first, size_t last) const;
  Surroundings survey(Span span) const;
  void count_calls(SiteId id, Span span, std::vector<Count>& counts) const;

  Profile& profile_;
  const Clock& clock_;
  std::vector<Recurring> recurring_;  // the sites that give back what they take
  Series held_, bytes_held_, turnover_, held_by_cells_;
  std::vector<double> bytes_taken_;  // in each slot, roughly
  size_t last_slot_of_cells_ = 0;
  size_t newest_line_ = 0;  // the slot in which it first acquired
  // Many rises share a loop, and each question costs a pass over the sites.
  std::map<Span, Surroundings> surroundings_;
  std::map<Span, std::vector<Count>> counts_;
  std::map<std::pair<std::string, std::string>, size_t> first_line_done_;  // by file and function, the slot
};

}  // namespace gpuleak
