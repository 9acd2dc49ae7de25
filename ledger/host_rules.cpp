// Host mappings are ranges: any part of one can be unmapped, or replaced by another.
#include "ledger/ledger.h"

namespace gpuleak {

void Ledger::index_mapping(ObjectId id) { mappings_[graph_[id].key.handle + graph_[id].bytes] = id; }

void Ledger::unmap_host_range(uint64_t start, uint64_t bytes, uint64_t born_by) {
  const uint64_t end = start + bytes;
  for (auto at = mappings_.upper_bound(start); at != mappings_.end() && graph_[at->second].key.handle < end;) {
    const auto [to, id] = *at;
    Object& mapping = graph_[id];
    const uint64_t from = mapping.key.handle;
    if (mapping.born > born_by) {
      ++at;
    } else if (from >= start && to <= end) {
      at = mappings_.erase(at);
      graph_.release(id, 0);
    } else if (from >= start) {
      mapping.key.handle = end;
      return graph_.set_bytes(id, to - end);
    } else {
      ObjectRecord tail = mapping;
      at = mappings_.erase(at);
      graph_.set_bytes(id, start - from);
      index_mapping(id);
      if (to <= end) continue;
      tail.key.handle = end;
      tail.bytes = to - end;
      return index_mapping(graph_.add(tail, 0));
    }
  }
}

}  // namespace gpuleak
