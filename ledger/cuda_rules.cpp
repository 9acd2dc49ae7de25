// CUDA's lifetime rules, beyond the owners that format/resource.h lists.
#include "ledger/ledger.h"

namespace gpuleak {
namespace {

// The parts of a device's pool_cache.
constexpr uint64_t kReserved = 0, kMostUsed = 1;

uint64_t cache_handle(int8_t device) { return static_cast<uint8_t>(device) + 1; }

}  // namespace

void Ledger::after_cuda_acquire(const Event& event, ObjectId object) {
  if (is_from_pool(event.resource)) settle_pool_cache(event.device);
  if (event.resource == Resource::graph_memory) ++totals_.graph_allocations;
  if (event.resource == Resource::context_view)
    graph_.hold(object, kPrimarySlot, graph_.held(graph_[object].owner, kPrimarySlot));
  if (event.resource != Resource::mapping) return;
  const ObjectId memory = find_global(Resource::physical_memory, event.related);
  graph_.hold(object, kBacking, memory);
  // An imported handle does not tell its size, and is mapped whole.
  if (has(graph_[memory].resource, kImported)) {
    graph_.set_bytes(memory, std::max(graph_[memory].bytes, event.bytes));
    history_.note_request(graph_[memory].site, event.bytes);
  }
}

void Ledger::reserve(const Event& event) {
  const Resource resource = Resource::pool_cache;
  ObjectId cache = find_global(resource, cache_handle(event.device));
  if (cache == 0) {
    cache = graph_.add({.key = {cache_handle(event.device), 0, static_cast<uint32_t>(resource)},
                        .site = history_.site_for({.resource = resource, .device = event.device}),
                        .references = 1,
                        .resource = resource,
                        .named = true,
                        .device = event.device},
                       0);
    for (const uint64_t part : {kReserved, kMostUsed}) graph_.add_link({.key = {cache, LinkKind::part, part}});
  }
  if (Link* reserved = graph_.find_link({cache, LinkKind::part, kReserved})) reserved->bytes = event.bytes;
  settle_pool_cache(event.device);
}

// Pools keep what is freed until the driver is seen to have given it back. A reserve far beyond all that was ever in
// use is no cache, and is left for the meter to find.
void Ledger::settle_pool_cache(int8_t device) {
  constexpr uint64_t kRounding = 64 << 20;

  const ObjectId cache = find_global(Resource::pool_cache, cache_handle(device));
  Link* reserved = graph_.find_link({cache, LinkKind::part, kReserved});
  Link* most_used = graph_.find_link({cache, LinkKind::part, kMostUsed});
  if (reserved == nullptr || most_used == nullptr) return;
  const uint64_t used = history_.pooled_bytes(device);
  reserved->bytes = std::max(reserved->bytes, used);
  most_used->bytes = std::max(most_used->bytes, used);
  graph_.set_bytes(cache, std::min(reserved->bytes, 2 * most_used->bytes + kRounding) - used);
}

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
  const bool alone = event.began + 1 == event.sequence;
  if (object == 0 && alone && has(event.resource, kSized)) ++totals_.unknown_frees;

  if (event.resource == Resource::graph) forget_plan(event.handle);
  if (event.resource != Resource::graphics_resource) return;
  if (const ObjectId map = find_ended(event, Resource::graphics_map, event.handle)) {
    count(event, Measure::misuses, Misuse::unregistered_while_mapped);
    graph_.release(map, event.stack);
  }
}

}  // namespace gpuleak
