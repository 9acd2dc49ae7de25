#include "arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include "board.h"

namespace simulator {
namespace {

constexpr size_t kGranule = 512;
constexpr size_t kWorthDiscarding = 1 << 20;

}  // namespace

void discard_pages(uintptr_t address, size_t bytes) {
  const size_t page = getpagesize();
  const uintptr_t first = round_up(address, page);
  if (first >= address + bytes) return;
  madvise(reinterpret_cast<void*>(first), (address + bytes - first) / page * page, MADV_DONTNEED);
}

void Arena::reserve() {
  void* memory = mmap(reinterpret_cast<void*>(preferred_start_), capacity_, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;
  madvise(memory, capacity_, MADV_DONTDUMP);
  madvise(memory, capacity_, MADV_NOHUGEPAGE);
  start_ = reinterpret_cast<uintptr_t>(memory);
  gaps_[start_] = capacity_;
}

uintptr_t Arena::take(size_t bytes, size_t alignment) {
  if (start_ == 0) reserve();
  if (bytes > capacity_) return 0;
  bytes = round_up(bytes, kGranule);
  for (const auto& gap : gaps_) {
    const auto [start, length] = gap;
    const uintptr_t address = round_up(start, alignment);
    const uintptr_t end = start + length;
    if (address + bytes > end) continue;
    gaps_.erase(start);
    if (address > start) gaps_[start] = address - start;
    if (address + bytes < end) gaps_[address + bytes] = end - address - bytes;
    return address;
  }
  return 0;
}

void Arena::give_back(uintptr_t address, size_t bytes) {
  bytes = round_up(bytes, kGranule);
  if (bytes >= kWorthDiscarding) discard_pages(address, bytes);
  if (const auto following = gaps_.extract(address + bytes)) bytes += following.mapped();
  const auto gap = gaps_.emplace(address, bytes).first;
  if (gap == gaps_.begin()) return;
  if (auto& [start, length] = *std::prev(gap); start + length == address) {
    length += bytes;
    gaps_.erase(gap);
  }
}

}  // namespace simulator
