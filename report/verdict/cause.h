// A finding before it has been put into words.
#pragma once

#include "report/verdict/evidence.h"
#include "report/verdict/growth.h"

namespace gpuleak {

// What probes measured across one kind of call.
struct Kept {
  std::string call;
  uint64_t stack = 0;
  double bytes = 0;  // on average
  uint64_t probes = 0;
  bool only_on_new_threads = false, on_first_call = false;
};

// Why host growth is only a note.
enum class Excuse { set_up, creeping, one_job, first_touch };

struct Cause {
  Kind kind = Kind::leak;
  std::vector<SiteId> sites;  // the largest first
  std::string domain, resource;
  std::optional<int> device;
  Growth growth;
  double first_rise = 0, last_rise = 0;  // in seconds
  Amount live;
  Rate rate;
  Plot plot;
  std::vector<RecordRequest> records;
  std::vector<Cause> included;
  const Known* known = nullptr;
  std::optional<Excuse> excuse;
  std::optional<uint64_t> bytes_error;  // one standard error of a sampled figure
  double tensor_peak = 0;               // of a finding about segments

  // Of growth that only a meter shows.
  bool is_metered = false, is_device_wide = false;
  std::optional<Kept> kept;
  std::optional<double> bytes_per_thread;
  uint64_t metered_beside = 0;  // what the meter grew by beyond this traced leak's own bytes

  SiteId site() const { return sites.empty() ? 0 : sites.front(); }
};

// What each group amounts to. A group that is too short to tell has Trend::undecided.
std::vector<Cause> find_causes(Evidence& evidence);

// Makes one finding of the leaks that have one cause.
void merge_causes(std::vector<Cause>& causes, Evidence& evidence);
void include(Cause& whole, Cause part);

// Turns into notes the host growth that is too small, too slow or too much like work being done.
void weigh_host_causes(std::vector<Cause>& causes, Evidence& evidence);
bool is_host_set_up(const Cause& cause, Evidence& evidence);

// Adds what the device meters show beyond `causes`, and takes up the migration warning if that is the cause.
void add_meter_causes(std::vector<Cause>& causes, Evidence& evidence);

std::optional<int> device_of(const SiteKey& key);
Plot plot_of(const Series& series, const Timeline& timeline, Quantity quantity, size_t last_slot,
             size_t first_slot = 0);
size_t plot_start(const Growth& growth, const Timeline& timeline);
Severity severity_of(const Cause& cause);

}  // namespace gpuleak
