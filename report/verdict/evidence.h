// All that there is to know of one process.
#pragma once

#include "report/read/launch_record.h"
#include "report/symbols/stacks.h"
#include "report/verdict/sites.h"
#include "runtime/meters/host_memory.h"

namespace gpuleak {

// Sites that share a line of the user's, a kind of resource and a device, in rising order.
using Group = std::vector<SiteId>;

// What a site is reported as, which its stack can change: device memory under PyTorch's allocator is a segment.
struct Label {
  std::string_view domain, resource;
  const Known* known = nullptr;
};

struct HostReading {
  double seconds = 0;
  HostMemory memory;
};

struct Evidence {
  Evidence(const Trace& trace, Symbols& symbols, const LaunchRecord* launch = nullptr,
           const WatchedProcess* watched = nullptr);

  Label label(SiteId id);
  const Origin& origin(SiteId id) { return stacks.origin(sites[id].key.stack); }
  double end_seconds() const;

  const Trace& trace;
  const LaunchRecord* launch;
  Stacks stacks;
  Sites sites, host_paced, wall;
  std::vector<Group> groups;
  std::vector<HostReading> host_readings;
};

}  // namespace gpuleak
