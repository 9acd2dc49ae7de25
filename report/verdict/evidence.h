// All that there is to know of one process.
#pragma once

#include "report/symbols/stacks.h"
#include "report/verdict/sites.h"

namespace gpuleak {

// Sites that share a line of the user's, a kind of resource and a device, in rising order.
using Group = std::vector<SiteId>;

struct Evidence {
  Evidence(const Trace& trace, Symbols& symbols);

  const Trace& trace;
  Stacks stacks;
  Sites sites, host_paced, wall;
  std::vector<Group> groups;
};

}  // namespace gpuleak
