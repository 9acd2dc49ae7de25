// A finding before it has been put into words.
#pragma once

#include "report/symbols/stacks.h"
#include "report/verdict/growth.h"
#include "report/verdict/sites.h"

namespace gpuleak {

// All that there is to know of one process.
struct Evidence {
  Evidence(const Trace& trace, Symbols& symbols)
      : trace(trace),
        stacks(trace, symbols),
        sites(trace, Ending::last_activity),
        to_the_end(trace, Ending::end_of_process) {}

  const Trace& trace;
  Stacks stacks;
  Sites sites, to_the_end;
};

struct Cause {
  Kind kind = Kind::leak;
  std::vector<SiteId> sites;  // the largest first
  Growth growth;
  Amount live;
  Rate rate;
  Plot plot;
  std::vector<RecordRequest> records;
  std::vector<Cause> included;

  SiteId site() const { return sites.front(); }
};

// Sites that share a line of the user's, a kind of resource and a device.
std::vector<std::vector<SiteId>> group_sites(Evidence& evidence);

// What each group amounts to. A group that is too short to tell has Trend::undecided.
std::vector<Cause> find_causes(Evidence& evidence);

// Makes one finding of the leaks that have one cause.
void merge_causes(std::vector<Cause>& causes, Evidence& evidence);

Plot plot_of(const Series& series, const Timeline& timeline, Quantity quantity, size_t last_slot);
Severity severity_of(const Cause& cause);

}  // namespace gpuleak
