#include "runtime/stacks/stack_memo.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "runtime/record/this_thread.h"
#include "runtime/support/hash.h"

namespace gpuleak {

struct MemoEntry {
  struct Word {
    uint32_t offset;
    uint32_t relative;  // all ones if `value` counts from the base, as a saved frame pointer does
    uint64_t value;
  };

  uint64_t key, hash, count;

  Word* words() { return reinterpret_cast<Word*>(this + 1); }
};

namespace {

constexpr size_t kSets = 2048, kWays = 8, kMostWords = 320;
constexpr size_t kLargestEntry = sizeof(MemoEntry) + kMostWords * sizeof(MemoEntry::Word);

// Entries are never changed or evicted, so they are read without a lock. When room runs out, stacks are walked.
struct alignas(64) Set {
  std::array<std::atomic<MemoEntry*>, kWays> ways;
};
std::array<Set, kSets> sets;
alignas(8) std::array<std::byte, 2 << 20> arena;
size_t arena_used;
std::atomic<bool> is_learning;  // guards the arena

// Stacks at different depths differ, and one of the same depth cannot reach past the top.
uint64_t key_at_depth(uint64_t key, uintptr_t base) {
  return base >= this_thread.stack_low && base < this_thread.stack_high ? mix(key, this_thread.stack_high - base) : 0;
}

bool matches(MemoEntry& entry, uintptr_t base) {
  for (const MemoEntry::Word& word : std::span(entry.words(), entry.count))
    if (*reinterpret_cast<const uintptr_t*>(base + word.offset) !=
        word.value + (base & static_cast<uintptr_t>(static_cast<int32_t>(word.relative))))
      return false;
  return true;
}

}  // namespace

uint64_t recall_native_stack(uint64_t key, uintptr_t base) {
  key = key_at_depth(key, base);
  for (const auto& way : sets[key % kSets].ways) {
    MemoEntry* entry = way.load(std::memory_order_acquire);
    if (entry == nullptr) break;
    if (entry->key == key && matches(*entry, base)) return entry->hash;
  }
  return 0;
}

StackLesson::StackLesson(uint64_t key, uintptr_t base) : key_(key_at_depth(key, base)), base_(base) {
  if (key_ == 0 || sets[key_ % kSets].ways.back() != nullptr || is_learning.exchange(true)) return;
  // With the arena full the flag stays set, and nobody tries again.
  if (arena_used + kLargestEntry > arena.size()) return;
  entry_ = reinterpret_cast<MemoEntry*>(&arena[arena_used]);
  *entry_ = {key_, 0, 0};
}

void StackLesson::add(uintptr_t slot, uintptr_t value, bool is_relative) {
  if (slot < base_) return;  // the walker's own frames
  is_spoilt_ = is_spoilt_ || entry_->count == kMostWords || slot + sizeof value > this_thread.stack_high;
  if (!is_spoilt_)
    entry_->words()[entry_->count++] = {static_cast<uint32_t>(slot - base_), is_relative ? ~0U : 0,
                                        value - (is_relative ? base_ : 0)};
}

void StackLesson::saw_return_address(uintptr_t slot, uintptr_t value) { add(slot, value, false); }
void StackLesson::saw_frame_pointer(uintptr_t slot, uintptr_t value) { add(slot, value, true); }

void StackLesson::finish(uint64_t hash) {
  auto& ways = sets[key_ % kSets].ways;
  const auto free_way = std::ranges::find_if(ways, [](const auto& way) { return way.load() == nullptr; });
  if (!is_spoilt_ && free_way != ways.end()) {
    entry_->hash = hash;
    arena_used += sizeof(MemoEntry) + entry_->count * sizeof(MemoEntry::Word);
    free_way->store(entry_, std::memory_order_release);
  }
  is_learning = false;
}

}  // namespace gpuleak
