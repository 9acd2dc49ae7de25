// A finding before it has been put into words, and the steps that lead to it.
#pragma once

#include <cmath>
#include <functional>

#include "report/verdict/holders.h"
#include "report/verdict/loops.h"

namespace gpuleak {

// The measurement or the recorded fact that set a cause's severity.
enum class Reason {
  keeps_rising,
  recurs,           // in a few even bursts
  ended_with_loop,  // and little work followed
  filled_device,
  too_short,
  stopped,   // while work went on
  load,      // it kept most of what was allocated, and the work came after
  released,  // by the program, after a pass that was a lesser part of the run
  brief,
  slowed,
  evicts,
  has_limit,  // what keeps it does, and that fits
  replaces_others,
  wanders,
  with_its_line,  // which did not grow as a whole
  set_up,
  imports,
  retired,
  under_floor,
  first_touch,
  slack,  // of the heap, and small beside what is in it
  records,
  maybe_neighbour,
  no_growth,
  seen_directly,
};

// What probes measured across one kind of call.
struct Kept {
  std::string call;
  SiteId site = 0;
  double bytes = 0;  // on average
  uint64_t probes = 0;
  bool only_on_new_threads = false, on_first_call = false;
};

// Why a pool takes more while its blocks do not.
enum class Waste { none, rising_sizes, split_by_stream, holes };

struct Cause {
  Kind kind = Kind::unmatched;
  Reason reason = Reason::no_growth;
  Group sites;  // the largest first
  Label label;
  std::optional<int> device;
  Estimate growth;
  double first_rise = 0, last_rise = 0;  // in seconds
  bool was_released = false;             // by the program, before its interpreter shut down
  Amount live;
  double grown = 0;                     // the bytes of `live` that came in the judged stretch
  std::optional<uint64_t> bytes_error;  // one standard error of a sampled figure
  Rate rate;
  Iterations iterations;
  Plot plot;
  PlaceId line = 0, via = 0, loop_body = 0;
  size_t lines = 1;  // that it is spread over
  std::optional<size_t> suppressed_by;
  std::vector<RecordRequest> records;
  std::vector<Cause> included;
  bool is_repeat = false;  // it is included, but its bytes are counted already
  Holders holders;
  std::optional<double> final_bytes;  // if what keeps it has a limit

  // Of a finding about segments.
  double block_peak = 0;
  Waste waste = Waste::none;

  // Of growth that only a meter shows.
  bool is_metered = false, is_device_wide = false;
  std::optional<Kept> kept;
  std::optional<double> bytes_per_thread;
  uint64_t metered_beside = 0;  // what the meter grew by beyond this traced leak's own bytes
  std::string_view unseen;      // the allocator or runtime whose contents cannot be seen

  SiteId site() const { return sites.empty() ? 0 : sites.front(); }
  bool is_host() const { return label.is_host(); }
};

Severity severity_of(const Cause& cause);
inline bool is_error(const Cause& cause) { return severity_of(cause) == Severity::error; }

// The number of the first suppression that names a stack.
using Suppressor = std::function<std::optional<size_t>(const Stack&)>;

// Each site that counts anything is in exactly one of the causes, or in one that is included there.
std::vector<Cause> find_causes(Profile& profile, const Suppressor& suppressor = nullptr);

// If the site's own thread shows no frame of the user's, this goes on with the call that was under way at `blamed`.
Stack stack_of(Profile& profile, SiteId id, SiteId blamed);

// From here on, the steps of find_causes().
struct Inquiry {
  Profile& profile;
  const Suppressor& suppressor;
  Loops device_loops{profile, false}, host_loops{profile, true};
  std::vector<Cause> causes;
};

// What else went on, for weighing a steady rise.
struct Circumstances {
  const Clock& clock;
  Surroundings around;
  bool is_host = false;
  bool line_goes_on = false, sites_go_on = false;  // acquiring, well after the rise
  bool workers_follow = false, in_cell = false;
  bool was_released = false, ran_out = false;
  double idling_counts_until = HUGE_VAL;  // in seconds
};
Reason weigh(const Estimate& growth, const Circumstances& circumstances);
Kind kind_for(Reason reason, double bytes, double share_of_run);
bool is_material(const Cause& cause, const Profile& profile);

void descend(Inquiry& inquiry, const Layer& layer);
void group_causes(Inquiry& inquiry);
void include(Cause& whole, Cause part);
void weigh_pools(Inquiry& inquiry);
void find_stray_contexts(Inquiry& inquiry);
void weigh_holders(Inquiry& inquiry);
void judge_device_meters(Inquiry& inquiry);
void judge_resident_memory(Inquiry& inquiry);

std::vector<RecordRequest> high_water_steps(const Series& bytes, const Clock& clock);

struct ProbeResults {
  std::optional<Kept> largest;         // the kind of call that keeps the most, if any keeps anything
  uint64_t probes_on_new_threads = 0;  // of the best-probed kind of call
};
// Calls from the stacks of `traced_leaks` are left out: what they keep is those leaks' padding.
ProbeResults read_probes(Profile& profile, int8_t device, const std::vector<Cause*>& traced_leaks);

}  // namespace gpuleak
