// A record may be late, because its thread was stopped between taking its number and finishing it. That is harmless:
// its call has not returned, so nothing depends on it yet. What a record does depend on was finished before it took its
// number. So a round reads the newest number first, and takes nothing beyond it.
#include "writer/drain.h"

#include <algorithm>

namespace gpuleak {

int Drain::take(RecordBytes& records) {
  const uint64_t newest = buffer_.sequence;
  items_.clear();
  // These go first: a thread that finds its allocation gone records the release, which must not come in an earlier
  // round.
  gather_recent(newest);
  for (size_t index = 0; index < EventBuffer::kChunks; ++index)
    if (!gather_chunk(index, newest)) return EBADMSG;
  std::ranges::stable_sort(items_, {}, &Item::order);
  for (const Item& item : items_)
    if (!append_record(records, item.type, item.payload)) return ENOMEM;
  for (size_t index = 0; index < EventBuffer::kChunks; ++index) recycle_chunk(index);
  return 0;
}

void Drain::gather_recent(uint64_t newest) {
  survivors_.clear();
  survivors_.reserve(EventBuffer::kRecentAllocations);
  for (RecentAllocation& slot : buffer_.recent) {
    uint64_t handle = 0, sequence = 0;
    const auto is_due = [&](uint64_t its_handle, Resource, uint64_t its_sequence) {
      handle = its_handle;
      return (sequence = its_sequence) <= newest + 1;
    };
    if (Allocation allocation; slot.take_if(is_due, allocation))
      items_.push_back(
          {2 * sequence - 1, RecordType::event, survivors_.emplace_back(allocation.event(handle, sequence)).bytes()});
  }
}

// A stray write of the program's can reach this memory, so no length in it is trusted.
bool Drain::gather_chunk(size_t index, uint64_t newest) {
  const size_t length = buffer_.chunks[index].length.load(std::memory_order_acquire);
  if (length > Chunk::kCapacity) return false;
  for (uint32_t& at = taken_[index]; at + sizeof(ChunkEntry) <= length;) {
    ChunkEntry entry;
    std::memcpy(&entry, &buffer_.records[index][at], sizeof entry);
    if (ChunkEntry::length_for(entry.size) > length - at) return false;
    if (entry.sequence > newest) break;
    items_.push_back(
        {2 * entry.sequence, entry.type, Bytes(buffer_.records[index]).subspan(at + sizeof entry, entry.size)});
    at += ChunkEntry::length_for(entry.size);
  }
  return true;
}

void Drain::recycle_chunk(size_t index) {
  Chunk& chunk = buffer_.chunks[index];
  uint32_t owner = Chunk::kUnclaimed;
  if (taken_[index] == 0 || chunk.length != taken_[index] ||
      !chunk.owner.compare_exchange_strong(owner, Chunk::kWriter))
    return;
  if (chunk.length == taken_[index]) chunk.length = taken_[index] = 0;
  chunk.owner = Chunk::kUnclaimed;
}

}  // namespace gpuleak
