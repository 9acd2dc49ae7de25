// Memory nests: PyTorch's tensors lie in ranges that it got from the driver.
#include "ledger/ledger.h"

namespace gpuleak {

// A range that holds even one tensor cannot be given back, so the rest of it is stranded.
void Ledger::survey_pool(int8_t device) {
  constexpr size_t kAlwaysAffordable = 4096, kObjectsPerEvent = 16;
  const std::span<const Object> objects = graph_.objects();
  Site& survey = history_.site(meter_site(Meter::stranded, device));
  const uint64_t news = totals_.tensor_events - survey.last_request;
  if (news == 0 || (objects.size() > kAlwaysAffordable && news * kObjectsPerEvent < objects.size())) return;
  survey.last_request = totals_.tensor_events;

  struct Range {
    uint64_t start, end;
    bool is_occupied;
  };
  PageVector<Range> ranges;
  if (!ranges.make_room(objects.size())) return;
  for (const Object& object : objects)
    if (object.resource == Resource::device_memory || object.resource == Resource::mapping)
      ranges.push({object.key.handle, object.key.handle + object.bytes, false});
  std::sort(ranges.begin(), ranges.end(), [](const Range& one, const Range& other) { return one.start < other.start; });

  uint64_t occupied = 0, tensors = 0;
  for (const Object& tensor : objects) {
    if (tensor.resource != Resource::tensor || tensor.device != device) continue;
    tensors += tensor.bytes;
    const uint64_t start = tensor.key.handle;
    Range* range =
        std::partition_point(ranges.begin(), ranges.end(), [start](const Range& known) { return known.end <= start; });
    for (; range != ranges.end() && range->start < start + tensor.bytes; ++range)
      if (!std::exchange(range->is_occupied, true)) occupied += range->end - range->start;
  }
  set_meter(Meter::stranded, device, occupied - std::min(occupied, tensors));
}

}  // namespace gpuleak
