#include "runtime/stacks/stack_memo.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

#include "runtime/record/this_thread.h"
#include "support/hash.h"

namespace gpuleak {

// Each word holds a slot's distance from the base in its top 16 bits, and the low 48 bits of the slot's value.
struct MemoEntry {
  using Word = uint64_t;

  uint64_t key, hash;
  uint32_t count, relative;  // the first `relative` values count from the base, as a saved frame pointer does

  Word* words() { return reinterpret_cast<Word*>(this + 1); }
};

namespace {

constexpr size_t kSets = 2048, kWays = 8, kMostWords = 320;
constexpr unsigned kValueBits = 48, kSlotBits = 16;
constexpr size_t kLargestEntry = sizeof(MemoEntry) + kMostWords * sizeof(MemoEntry::Word);

// Entries are never changed or evicted, so they are read without a lock. When room runs out, stacks are walked.
struct alignas(64) Set {
  std::array<std::atomic<MemoEntry*>, kWays> ways;
};
std::array<Set, kSets> sets;
alignas(8) std::array<std::byte, 2 << 20> arena;
size_t arena_used;
std::atomic<bool> is_building;  // guards the arena

// Stacks at different depths differ, and one of the same depth cannot reach past the top.
uint64_t key_at_depth(uint64_t key, uintptr_t base) {
  return base >= this_thread.stack_low && base < this_thread.stack_high ? mix(key, this_thread.stack_high - base) : 0;
}

// Return addresses go first: they differ soonest.
bool matches(MemoEntry& entry, uintptr_t base) {
  const auto* slots = reinterpret_cast<const uintptr_t*>(base);
  const std::span words(entry.words(), entry.count);
  std::span addresses = words.subspan(entry.relative);
  const auto difference = [slots](MemoEntry::Word word) { return slots[word >> kValueBits] ^ word; };
  for (; addresses.size() >= 4; addresses = addresses.subspan(4))
    if ((difference(addresses[0]) | difference(addresses[1]) | difference(addresses[2]) | difference(addresses[3]))
            << kSlotBits !=
        0)
      return false;
  for (const MemoEntry::Word word : addresses)
    if (difference(word) << kSlotBits != 0) return false;
  for (const MemoEntry::Word word : words.first(entry.relative))
    if (((slots[word >> kValueBits] - base) ^ word) << kSlotBits != 0) return false;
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

MemoBuilder::MemoBuilder(uint64_t key, uintptr_t base) : key_(key_at_depth(key, base)), base_(base) {
  if (key_ == 0 || sets[key_ % kSets].ways.back() != nullptr || is_building.exchange(true)) return;
  // With the arena full the flag stays set, and nobody tries again.
  if (arena_used + kLargestEntry > arena.size()) return;
  entry_ = reinterpret_cast<MemoEntry*>(&arena[arena_used]);
  *entry_ = {key_, 0, 0, 0};
}

void MemoBuilder::add(uintptr_t slot, uintptr_t value, bool is_relative) {
  if (slot < base_) return;  // the walker's own frames
  const uint64_t index = (slot - base_) / sizeof value;
  is_spoilt_ = is_spoilt_ || entry_->count == kMostWords || index >> kSlotBits != 0 ||
               slot + sizeof value > this_thread.stack_high;
  if (is_spoilt_) return;
  MemoEntry::Word* words = entry_->words();
  words[entry_->count++] = index << kValueBits | (value - (is_relative ? base_ : 0)) << kSlotBits >> kSlotBits;
  if (is_relative) std::rotate(words + entry_->relative++, words + entry_->count - 1, words + entry_->count);
}

void MemoBuilder::saw_return_address(uintptr_t slot, uintptr_t value) { add(slot, value, false); }
void MemoBuilder::saw_frame_pointer(uintptr_t slot, uintptr_t value) { add(slot, value, true); }

void MemoBuilder::finish(uint64_t hash) {
  auto& ways = sets[key_ % kSets].ways;
  const auto free_way = std::ranges::find_if(ways, [](const auto& way) { return way.load() == nullptr; });
  if (!is_spoilt_ && free_way != ways.end()) {
    entry_->hash = hash;
    arena_used += sizeof(MemoEntry) + entry_->count * sizeof(MemoEntry::Word);
    free_way->store(entry_, std::memory_order_release);
  }
  is_building = false;
}

}  // namespace gpuleak
