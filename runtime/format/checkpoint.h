// The records that stand in for old events once the log has been folded: the ledger's whole state at one instant.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/format/event.h"

namespace gpuleak {

// Sites and objects are numbered from 1, in the order of their records.
using SiteId = uint32_t;
using ObjectId = uint32_t;
using ThreadName = std::array<char, 16>;

// What a site's level counts.
enum class Measure : uint8_t {
  held,        // objects that are alive, and their bytes
  migrations,  // moves of a context to a thread that it has not been on
  misuses,
  failed_allocations,
  thread_uses,  // threads that have used CUDA
  meter,
  probes,
};

struct SiteKey {
  uint64_t stack = 0;
  SiteId context_site = 0;  // where the context of these objects was made
  Measure measure = Measure::held;
  Resource resource = Resource::none;
  int8_t device = kNoDevice;
  uint8_t detail = 0;  // a Misuse, Meter or Novelty; for device memory, 1 if a graph was being captured

  bool operator==(const SiteKey&) const = default;
};
static_assert(sizeof(SiteKey) == 16);

struct Level {
  uint64_t objects = 0;
  uint64_t bytes = 0;

  bool operator==(const Level&) const = default;
};

struct Site {
  SiteKey key;
  Level live;
  uint64_t last_request = 0;
  uint64_t last_context = 0;
  uint64_t deferred = 0;  // released, but kept alive by something else
  uint64_t peak_deferred = 0;
  uint64_t deferred_stack = 0;  // the latest release that was deferred
  uint64_t started_by = 0;      // the stack that started the latest thread
  int64_t kept = 0;             // by the probed calls together
  uint32_t threads = 0;
  uint32_t threads_ended = 0;
  uint32_t contexts = 0;
  SiteId holder_site = 0;  // what last took hold of one of these objects
  ThreadName thread_name{};
  Resource holder = Resource::none;
  std::array<uint8_t, 7> reserved{};
};
static_assert(sizeof(Site) == 128);

// A stretch of the run. It lasts until the next one starts.
struct Epoch {
  uint64_t start = 0;
  uint64_t ticks = 0;  // acquires, steps and GPU work: the run's own clock
  uint64_t work = 0;
  uint64_t steps = 0;
  uint64_t host_ticks = 0;  // counted apart, so that host work does not stretch the GPU's clock
};

// What one site did in one epoch. A site has no point where its level did not move.
struct Point {
  SiteId site = 0;
  uint32_t epoch = 0;
  uint32_t acquires = 0;
  uint32_t low_objects = 0, high_objects = 0, last_objects = 0;
  uint64_t low_bytes = 0, high_bytes = 0, last_bytes = 0;
  uint64_t largest_request = 0;
};
static_assert(sizeof(Point) == 56);

struct Totals {
  uint64_t events = 0;
  uint64_t last_time = 0;
  uint64_t last_tick_time = 0;
  uint64_t last_host_tick_time = 0;
  uint64_t epoch_host_ticks = 1;
  uint64_t epoch_ticks = 1;  // an epoch ends after this many ticks or this much time
  uint64_t epoch_ns = 0;
  uint64_t unknown_frees = 0;
  uint64_t graph_allocations = 0;
  std::array<uint64_t, 2> lookups{};       // by Door
  std::array<uint64_t, 3> cross_checks{};  // by CrossCheck
  uint64_t missed_bytes = 0;
  uint64_t tensor_events = 0;
  uint32_t domains_seen = 0;  // a bit for each Domain
  uint32_t exited = 0;
};
static_assert(sizeof(Totals) == 136);

struct ObjectKey {
  uint64_t handle = 0;
  ObjectId scope = 0;
  uint32_t space = 0;  // a handle_space()

  bool operator==(const ObjectKey&) const = default;
};

struct ObjectRecord {
  ObjectKey key;
  uint64_t born = 0;  // the number of the event that acquired it
  uint64_t bytes = 0;
  uint64_t stack = 0;          // thread state: who started the thread
  uint64_t current_stack = 0;  // thread state: who made its context current
  ThreadName name{};
  SiteId site = 0;
  uint32_t references = 0;
  uint32_t thread = 0;   // thread: its id; GL context: the newest thread that it was current on
  uint8_t visitors = 0;  // GL context: how many threads have had it, up to a few; thread: 1 once it has exited
  Resource resource = Resource::none;
  bool named = false;  // false once its handle has gone to another object
  int8_t device = kNoDevice;
};
static_assert(sizeof(ObjectRecord) == 80);

enum class LinkKind : uint32_t {
  holds,    // keeps `target` alive
  part,     // one image's bytes
  visited,  // this thread or context has been counted at site `slot`
  owns,     // `target` ends with the holder
};

struct LinkKey {
  ObjectId holder = 0;
  LinkKind kind{};
  uint64_t slot = 0;

  bool operator==(const LinkKey&) const = default;
};

struct LinkRecord {
  LinkKey key;
  uint64_t bytes = 0;
  uint64_t chain_bytes = 0;  // what mipmaps below this image would add
  ObjectId target = 0;
  uint32_t reserved = 0;
};
static_assert(sizeof(LinkRecord) == 40);

}  // namespace gpuleak
