#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace simulator {

// A stretch of untouched host memory that stands for the GPU's address space. It always hands out the lowest
// address that fits, so a freed address comes back at once, on whichever thread asks next.
class Arena {
 public:
  Arena(uintptr_t preferred_start, size_t capacity) : preferred_start_(preferred_start), capacity_(capacity) {}

  // Returns 0 when nothing fits.
  uintptr_t take(size_t bytes, size_t alignment);
  void give_back(uintptr_t address, size_t bytes);
  bool contains(uintptr_t address) const { return start_ != 0 && address - start_ < capacity_; }

 private:
  void reserve();

  uintptr_t preferred_start_;
  size_t capacity_;
  uintptr_t start_ = 0;
  std::map<uintptr_t, size_t> gaps_;
};

// Gives the host back the whole pages in a range of an arena. They read as zeros afterwards.
void discard_pages(uintptr_t address, size_t bytes);

}  // namespace simulator
