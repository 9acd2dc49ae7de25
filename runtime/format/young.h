// The file beside a trace that holds its newest small allocations. See docs/trace-format.md.
#pragma once

#include "runtime/format/event.h"
#include "runtime/support/hash.h"

namespace gpuleak {

inline constexpr std::string_view kYoungSuffix = ".young";
inline constexpr size_t kYoungSlots = 256;

struct alignas(128) YoungSlot {
  static constexpr uint64_t kEmpty = 0;

  uint64_t state;  // empty, or the seal of `event`
  uint32_t lock;
  Event event;

  static uint64_t seal(const Event& event) { return hash_bytes(&event, sizeof event) | 0x8080; }
};
using YoungTable = std::array<YoungSlot, kYoungSlots>;

}  // namespace gpuleak
