#include "runtime/meters/metered_device.h"

#include <bit>

#include "runtime/meters/memory_calls.h"
#include "runtime/record/recent_allocations.h"
#include "runtime/record/recorder.h"

namespace gpuleak {
namespace {

void begin_reading(int8_t device) {
  keep_recent_allocations();
  record({.op = Op::begin_reading, .device = device});
}

void end_reading(Meter meter, int8_t device, uint64_t bytes) {
  const bool is_overlapped = !wait_for_memory_calls();
  keep_recent_allocations();
  record({.bytes = bytes, .is_overlapped = is_overlapped, .op = Op::meter, .device = device, .meter = meter});
}

void write(Meter meter, int8_t device, uint64_t bytes) {
  record({.bytes = bytes, .op = Op::meter, .device = device, .meter = meter});
}

}  // namespace

bool MeteredDevice::is_growing() const { return std::popcount(recent_rises_.load()) >= 3; }
bool MeteredDevice::rose_lately() const { return (recent_rises_ & 0xff) != 0; }

void MeteredDevice::read(int8_t number, bool may_have_graphics) {
  ++rounds_;
  uint64_t figure = read_own(number, may_have_graphics);
  if (!has_own_figure_) {
    figure = read_whole(number);
  } else if (memory_cost_.is_small() || rounds_ % 8 == 0) {
    read_whole(number);
  }
  recent_rises_ = recent_rises_ << 1 | (figure > highest_ ? 1 : 0);
  highest_ = std::max(highest_, figure);
}

uint64_t MeteredDevice::own_bytes_in(ListKind kind, uint64_t& neighbours) {
  const uint64_t began = clock_ns(CLOCK_MONOTONIC);
  const ProcessList list(handle, kind);
  list_cost_.add(clock_ns(CLOCK_MONOTONIC) - began);
  if (kind == ListKind::compute) {
    own_entry.see_with_context(list);
    neighbours = own_entry.neighbours_bytes(list);
  }
  return list.bytes_of(own_entry.pid() != 0 ? own_entry.pid() : getpid());
}

// Each list gives all of the process's memory, and takes milliseconds. So both are read only now and then.
uint64_t MeteredDevice::read_own(int8_t number, bool may_have_graphics) {
  const bool reads_both = may_have_graphics && (std::has_single_bit(rounds_) || rounds_ % 32 == 0);
  uint64_t neighbours = 0, compute = 0, graphics = 0;
  begin_reading(number);
  if (number < kFirstGlDevice && (reads_both || best_list_ == ListKind::compute))
    compute = own_bytes_in(ListKind::compute, neighbours);
  if (number >= kFirstGlDevice || reads_both || best_list_ == ListKind::graphics)
    graphics = own_bytes_in(ListKind::graphics, neighbours);
  best_list_ = graphics > compute ? ListKind::graphics : ListKind::compute;
  if (graphics != 0 && !std::exchange(has_graphics_, true)) {
    write(Meter::graphics, number, 1);
    begin_reading(number);
  }
  const uint64_t bytes = std::max(compute, graphics);
  if (bytes != 0) end_reading(Meter::process, number, bytes);
  has_own_figure_ = has_own_figure_ || bytes != 0;
  if (!has_own_figure_) write(Meter::neighbours, number, neighbours);
  return bytes;
}

uint64_t MeteredDevice::read_whole(int8_t number) {
  if (!has_own_figure_) begin_reading(number);
  const uint64_t began = clock_ns(CLOCK_MONOTONIC);
  const DeviceUse use = device_use(handle);
  memory_cost_.add(clock_ns(CLOCK_MONOTONIC) - began);
  if (use.total == 0) return 0;
  if (total_ != use.total) write(Meter::device_total, number, total_ = use.total);
  if (has_own_figure_) {
    record({.bytes = use.used, .is_overlapped = true, .op = Op::meter, .device = number, .meter = Meter::device_used});
  } else {
    end_reading(Meter::device_used, number, use.used);
  }
  return use.used;
}

std::optional<Figure> MeteredDevice::read_quickly(int8_t number) const {
  if (has_own_figure_ && list_cost_.is_small()) {
    const ProcessList list(handle, best_list_);
    return Figure{number, false, list.bytes_of(own_entry.pid() != 0 ? own_entry.pid() : getpid())};
  }
  return memory_cost_.is_small() ? std::optional(Figure{number, true, device_use(handle).used}) : std::nullopt;
}

}  // namespace gpuleak
