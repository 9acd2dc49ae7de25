#include "ledger/address_index.h"

#include <optional>

namespace gpuleak {
namespace {

using Tier = AddressIndex::Tier;

std::optional<Tier> tier_of(const Object& object) {
  constexpr uint64_t kLargeBlock = 1 << 20;  // a smaller one is not worth a pool of its own
  if (is_block(object.resource)) return object.bytes >= kLargeBlock ? std::optional(Tier::large_blocks) : std::nullopt;
  if (object.resource == Resource::heap) return Tier::heap;
  if (object.resource == Resource::address_range) return Tier::address_ranges;
  const bool has_address = handle_space(object.resource) == Resource::device_memory ||
                           object.resource == Resource::pinned_memory || object.resource == Resource::mapping;
  return has_address ? std::optional(Tier::driver) : std::nullopt;
}

}  // namespace

void AddressIndex::add(ObjectId id) {
  constexpr size_t kSpareEntries = 4096;
  const auto tier = is_filled_ ? tier_of(graph_[id]) : std::nullopt;
  if (!tier) return;
  tiers_[static_cast<size_t>(*tier)][graph_[id].key.handle] = id;
  is_filled_ = ++additions_ <= 4 * graph_.objects().size() + kSpareEntries;
}

void AddressIndex::fill() {
  tiers_ = {};
  additions_ = 0;
  is_filled_ = true;
  for (ObjectId id = 1; id < graph_.objects().size(); ++id) {
    const auto tier = tier_of(graph_[id]);
    if (!tier) continue;
    // A block of a nested pool can start where its container does.
    ObjectId& entry = tiers_[static_cast<size_t>(*tier)][graph_[id].key.handle];
    if (entry == 0 || graph_[id].born < graph_[entry].born) entry = id;
  }
}

ObjectId AddressIndex::find(Tier tier, uint64_t address) {
  if (!is_filled_) fill();
  auto& entries = tiers_[static_cast<size_t>(tier)];
  for (auto at = entries.upper_bound(address); at != entries.begin(); at = entries.erase(at)) {
    const auto [start, id] = *--at;
    // A reserved range has no recorded length, but what is mapped must lie in the nearest one below it.
    if (tier_of(graph_[id]) == tier && graph_[id].key.handle == start)
      return tier == Tier::address_ranges || address - start < length_of(graph_[id]) ? id : 0;
  }
  return 0;
}

}  // namespace gpuleak
