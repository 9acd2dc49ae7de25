// The table of hooked functions. The linker gathers the rows, so there is no second list and no static constructor.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "format/event.h"

namespace gpuleak {

// One function can have several providers at once: libGL, libOpenGL, libGLESv2, a resolver's stub. Each gets an entry
// point of its own. Slot 0 is the exported symbol.
inline constexpr size_t kSlots = 6;

// How CUDA's resolver names a function.
struct Variant {
  const char* family = nullptr;
  int16_t since = 0;
  bool per_thread_stream = false;
  bool acquires_or_releases = true;  // missing one that only gives the GPU work hides nothing
};

constexpr uint32_t name_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const char letter : name) hash = hash * 31 + static_cast<uint8_t>(letter);
  return hash;
}

struct alignas(32) HookRow {
  const char* name;
  uint32_t hash;
  const void* entry_points;  // kSlots pointers of the function's own type
  Variant variant;
  const char* untraced_because;  // such a row has no entry points: see passage.h
  std::array<std::atomic<void*>, kSlots> real;
  std::atomic<bool> reached;  // the program has called it or looked it up
};

std::span<HookRow> hook_rows();
bool is_driver_function(std::string_view name);  // by its prefix
HookRow* find_row(const char* name);

// What the program should call in place of `real`, which it has just looked up.
void* wrap(HookRow& row, void* real, Lookup lookup);

// Finds what the exported symbol stands in front of, for a call from `caller`. Null if nothing provides it.
void* link_row(HookRow& row, const void* caller);

void forget_unloaded_providers();

}  // namespace gpuleak
