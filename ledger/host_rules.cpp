// Host mappings are ranges: any part of one can be unmapped, or replaced by another.
#include "ledger/ledger.h"

namespace gpuleak {

size_t Ledger::first_mapping_ending_after(uint64_t address) {
  const auto ends_by = [&](ObjectId id) { return graph_[id].key.handle + graph_[id].bytes <= address; };
  return std::partition_point(mappings_.begin(), mappings_.end(), ends_by) - mappings_.begin();
}

void Ledger::index_mapping(ObjectId id) { mappings_.insert(first_mapping_ending_after(graph_[id].key.handle), id); }

void Ledger::unmap_host_range(uint64_t start, uint64_t bytes, uint64_t born_by) {
  const uint64_t end = start + bytes;
  for (size_t at = first_mapping_ending_after(start);
       at < mappings_.size() && graph_[mappings_[at]].key.handle < end;) {
    const ObjectId id = mappings_[at];
    Object& mapping = graph_[id];
    const uint64_t from = mapping.key.handle, to = from + mapping.bytes;
    if (mapping.born > born_by) {
      ++at;
    } else if (from >= start && to <= end) {
      mappings_.erase(at);
      graph_.release(id, 0);
    } else if (from >= start) {
      mapping.key.handle = end;
      return graph_.set_bytes(id, to - end);
    } else {
      ObjectRecord tail = mapping;
      graph_.set_bytes(id, start - from);
      ++at;
      if (to <= end) continue;
      tail.key.handle = end;
      tail.bytes = to - end;
      return mappings_.insert(at, graph_.add(tail, 0));
    }
  }
}

}  // namespace gpuleak
