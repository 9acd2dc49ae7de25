// Takes records out of the buffer that a traced process fills, and puts them in order.
#pragma once

#include <vector>

#include "format/event_buffer.h"
#include "storage/trace_file.h"

namespace gpuleak {

class Drain {
 public:
  explicit Drain(EventBuffer& buffer) : buffer_(buffer) {}

  // Appends all that was recorded before this call. Returns 0 or an errno.
  int take(RecordBytes& records);

 private:
  struct Item {
    uint64_t order;
    RecordType type;
    Bytes payload;
  };

  void gather_recent(uint64_t newest);
  bool gather_chunk(size_t index, uint64_t newest);
  void recycle_chunk(size_t index);

  EventBuffer& buffer_;
  std::array<uint32_t, EventBuffer::kChunks> taken_{};
  std::vector<Item> items_;
  std::vector<PackedEvent> survivors_;
};

}  // namespace gpuleak
