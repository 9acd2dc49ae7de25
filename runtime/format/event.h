// What a hook says happened. docs/trace-format.md describes each operation's fields.
//
// Invariant: every event is written after the real call returned, so a call that failed never has to be taken back.
// A driver may hand a freed handle to another thread before the freeing call returns, and that thread's acquire then
// comes first in the trace. So an event that ends something carries in `detail` the number of events written when its
// call began, and does not touch what was acquired since. Without that it would cancel the newcomer and hide a leak.
#pragma once

#include <cstdint>

#include "runtime/format/resource.h"

namespace gpuleak {

enum class Op : uint8_t {
  acquire = 1,
  retain,            // acquires, or adds a reference to what is already held
  release,           // drops a reference
  release_shared,    // drops a reference that is known not to be the last
  destroy,           // drops every reference
  clear,             // releases all that the object owns
  resize,            // sets the bytes of one part, or of the whole
  generate_mipmaps,  // gives each base image its full chain
  hold,              // the object now keeps `other` alive, in slot `detail`
  detach,            // the object lets go of `other`, in every slot
  unmap_range,
  make_current,
  thread_exit,
  thread_name,
  step,
  pulse,  // the program is still giving the GPU work
  misuse,
  failed_allocation,
  lookup,  // a look-up by name was answered with a hook
  exit,
  first_use,    // this thread's first CUDA call with a context
  meter,        // a reading
  probe,        // the reading just after a call; the one just before it was a Meter::before_probe
  cross_check,  // what CUPTI saw, against the hooks
};

// `detail` of a meter event. The ledger derives the later ones.
enum class Meter : uint8_t {
  process,      // NVML's figure for this process
  device_used,  // by every process
  device_total,
  graphics,  // 1 if GL draws on this device
  before_probe,
  untraced,         // the process's figure less what is traced
  device_untraced,  // the same from the device's figure
  first_untraced,
  first_device_untraced,
  traced,    // at the last reading
  stranded,  // free, but in a segment that also holds a tensor
  resident,  // of the host, as are the rest: see HostMemory
  reserved,
  inherited,
  heap_used,
  heap_free,
  tracer,
};

// `other` of a meter event.
enum ReadingFlag : uint64_t {
  kSettled = 1,  // no allocation or release overlapped the reading
};

// `detail` of a probe event.
enum class Novelty : uint8_t { repeated, first_of_its_kind_on_thread, first_on_thread };

// `detail` of a cross_check event, whose `other` is a count.
enum class CrossCheck : uint32_t { matched, missed, dropped };

enum class Misuse : uint32_t {
  none,
  no_context,
  unknown_name,
  exit_while_current,
  refused,
  already_mapped,
  unregistered_while_mapped,
};

enum class Door : uint32_t { dlsym, resolver };

inline constexpr int8_t kNoDevice = -1;
// A GPU that only GL uses has no CUDA ordinal, and goes by this plus NVML's index.
inline constexpr int8_t kFirstGlDevice = 64;

// A part of a texture is one image: a mipmap level of a face.
inline constexpr uint32_t kLevelsPerFace = 32;
inline constexpr uint32_t kWholeObject = UINT32_MAX;

struct Event {
  uint64_t time = 0;  // nanoseconds since the trace began
  uint64_t stack = 0;
  uint64_t context = 0;
  uint64_t handle = 0;
  uint64_t other = 0;
  uint64_t bytes = 0;
  uint32_t thread = 0;
  uint32_t detail = 0;
  uint32_t work = 0;  // launches, draws and milliseconds of waiting for the GPU since this thread's last event
  Op op{};
  Resource resource = Resource::none;
  Resource other_resource = Resource::none;
  int8_t device = kNoDevice;
};
static_assert(sizeof(Event) == 64);

}  // namespace gpuleak
