#include "runtime/record/young_objects.h"

#include <atomic>
#include <bit>

#include "runtime/format/young.h"
#include "runtime/record/recorder.h"
#include "runtime/record/this_thread.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

constexpr uint64_t kLargestYoung = 1 << 20;  // larger ones make the peaks that the verdict looks at
constexpr uint32_t kLoggedPerTick = 64;      // of the coarse clock, which ticks every few milliseconds

// An allocator hands one address to each thread in turn, so the lane keeps them off each other's cache lines.
YoungSlot& slot_of(YoungTable& table, uint64_t handle, unsigned lane) {
  return table[(((handle * 0x9e3779b97f4a7c15) >> 56) + 97 * lane) % kYoungSlots];
}
std::atomic<uint64_t> lanes_used;

// A slot is rarely contended, and unlocking is a plain store.
class SlotLock {
 public:
  explicit SlotLock(YoungSlot& slot) : lock_(slot.lock) {
    for (int tries = 0; lock_.exchange(1, std::memory_order_acquire) != 0; ++tries) {
      const timespec pause{0, 20'000};
      if (tries >= 64) syscall(SYS_nanosleep, &pause, nullptr);
    }
  }
  SlotLock(const SlotLock&) = delete;
  SlotLock& operator=(const SlotLock&) = delete;
  ~SlotLock() { lock_.store(0, std::memory_order_release); }

 private:
  std::atomic_ref<uint32_t> lock_;
};

bool is_empty(YoungSlot& slot) {
  return std::atomic_ref(slot.state).load(std::memory_order_acquire) == YoungSlot::kEmpty;
}
void set_state(YoungSlot& slot, uint64_t state) { std::atomic_ref(slot.state).store(state, std::memory_order_release); }

void move_to_log(YoungSlot& slot) {
  if (is_empty(slot)) return;
  record_as_it_is(slot.event);
  set_state(slot, YoungSlot::kEmpty);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // a kill must not find a sealed slot half rewritten
}

bool take_from(YoungSlot& slot, uint64_t handle, Resource space, Event& event) {
  if (is_empty(slot)) return false;
  const SlotLock lock(slot);
  if (is_empty(slot) || slot.event.handle != handle || handle_space(slot.event.resource) != space) return false;
  event = slot.event;
  set_state(slot, YoungSlot::kEmpty);
  ++this_thread.work;
  return true;
}

}  // namespace

void record_young(const Event& event) {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (now != this_thread.coarse_tick) {
    if (this_thread.acquires_in_tick > kLoggedPerTick) log_young_objects();
    this_thread.coarse_tick = now;
    this_thread.acquires_in_tick = 0;
  }
  YoungTable* table =
      ++this_thread.acquires_in_tick > kLoggedPerTick && event.bytes < kLargestYoung ? open_young_table() : nullptr;
  if (table == nullptr) return record(event);

  if (const uint64_t lane = uint64_t{1} << this_thread.lane; (lanes_used & lane) == 0) lanes_used |= lane;
  YoungSlot& slot = slot_of(*table, event.handle, this_thread.lane);
  const SlotLock lock(slot);
  move_to_log(slot);
  slot.event = event;
  slot.event.time = trace_time(now);
  slot.event.thread = this_thread_id();
  set_state(slot, YoungSlot::seal(slot.event));
}

bool take_young(uint64_t handle, Resource space, Event& event) {
  YoungTable* table = young_table();
  if (table == nullptr) return false;
  if (take_from(slot_of(*table, handle, this_thread.lane), handle, space, event)) return true;
  for (uint64_t others = lanes_used & ~(uint64_t{1} << this_thread.lane); others != 0; others &= others - 1)
    if (take_from(slot_of(*table, handle, std::countr_zero(others)), handle, space, event)) return true;
  return false;
}

void log_young_objects() {
  YoungTable* table = young_table();
  if (table == nullptr) return;
  const OwnWork own_work;
  for (YoungSlot& slot : *table) {
    if (is_empty(slot)) continue;
    const SlotLock lock(slot);
    move_to_log(slot);
  }
}

}  // namespace gpuleak
