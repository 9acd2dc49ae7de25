// CUDA's lifetime rules, beyond the owners that runtime/format/resource.h lists.
#include "ledger/ledger.h"

namespace gpuleak {

// One cuMemUnmap may cover several mappings, with unmapped granules between them.
void Ledger::unmap_range(const Event& event) {
  constexpr uint64_t kGranule = 2 << 20;
  constexpr uint64_t kMostGaps = 1 << 16;
  uint64_t gaps = 0;
  for (uint64_t offset = 0; offset < event.bytes && gaps < kMostGaps;) {
    const ObjectId mapping = find_ended(event, Resource::mapping, event.handle + offset);
    if (mapping == 0) {
      offset += kGranule;
      ++gaps;
      continue;
    }
    offset += std::clamp<uint64_t>(graph_[mapping].bytes, 1, event.bytes - offset);
    graph_.release(mapping, event.stack);
  }
}

void Ledger::before_cuda_release(const Event& event, ObjectId object) {
  // The driver accepted a free of memory that we never saw allocated, unless another thread reused and freed the
  // address while this call ran.
  const bool alone = call_began(event) + 1 == totals_.events;
  if (object == 0 && alone && has(event.resource, kSized)) ++totals_.unknown_frees;

  if (event.resource != Resource::graphics_resource) return;
  if (const ObjectId map = find_ended(event, Resource::graphics_map, event.handle)) {
    count(event, Measure::misuses, Misuse::unregistered_while_mapped);
    graph_.release(map, event.stack);
  }
}

}  // namespace gpuleak
