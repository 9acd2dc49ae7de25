#include "report/verdict/evidence.h"

#include <map>

namespace gpuleak {

Evidence::Evidence(const Trace& trace, Symbols& symbols)
    : trace(trace),
      stacks(trace, symbols),
      sites(trace, Pace::gpu),
      host_paced(trace, Pace::host),
      wall(trace, Pace::wall) {
  std::map<std::tuple<std::string, Measure, Resource, int8_t, uint8_t>, size_t> numbers;
  for (SiteId id = 1; id <= sites.count(); ++id) {
    const SiteKey& key = sites[id].key;
    const auto [entry, is_new] = numbers.try_emplace(
        {stacks.origin(key.stack).key, key.measure, key.resource, key.device, key.detail}, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(id);
  }
}

}  // namespace gpuleak
