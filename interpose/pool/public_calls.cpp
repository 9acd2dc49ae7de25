// The calls of <gpuleak.h> with which an allocator names its own blocks.
#include <cstring>

#include "interpose/pool/blocks.h"

namespace gpuleak {
namespace {

constexpr size_t kMostPools = 256, kLongestName = 200;
constexpr uint64_t kLargestBlock = uint64_t{1} << 38;

std::array<std::atomic<PoolId>, 2 * kMostPools> known;
std::atomic<size_t> known_count;

bool admit(PoolId id) {
  for (size_t tries = 0, at = id / 2; tries < known.size(); ++tries, ++at) {
    std::atomic<PoolId>& entry = known[at % known.size()];
    PoolId held = entry.load(std::memory_order_relaxed);
    if (held == 0 && known_count >= kMostPools) break;
    if (held == 0 && entry.compare_exchange_strong(held, id)) return ++known_count != 0;
    if (held == id) return true;
  }
  note(NoteCode::too_many_pools, "");
  return false;
}

// Nothing, if the call is not to be recorded as it stands.
std::optional<Pool> pool_for(const char* call, const char* name, bool is_possible) {
  if (!records_blocks()) return std::nullopt;
  const OwnWork own_work;
  const std::string_view text = name != nullptr ? std::string_view(name, strnlen(name, kLongestName)) : "";
  if (!text.empty() && !admit(pool_id(text))) return std::nullopt;
  if (!text.empty() && is_possible) return Pool(text);
  if (!text.empty()) Pool(text).announce();
  record({.stack = capture_stack(call, nullptr),
          .op = Op::misuse,
          .resource = Resource::block,
          .misuse = Misuse::impossible_block,
          .pool = text.empty() ? 0 : pool_id(text)});
  return std::nullopt;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void gpuleak_pool_acquire(const char* name, const void* block, size_t bytes) {
  constexpr const char* kCall = "gpuleak_pool_acquire";
  if (const auto pool = pool_for(kCall, name, block != nullptr && bytes <= kLargestBlock))
    pool->acquire(kCall, nullptr, block, bytes);
}

// A forked child may release what it inherited, which its own trace never had.
void gpuleak_pool_release(const char* name, const void* block) {
  constexpr const char* kCall = "gpuleak_pool_release";
  if (const auto pool = pool_for(kCall, name, block != nullptr)) pool->release(block, was_forked() ? nullptr : kCall);
}

void gpuleak_pool_reset(const char* name) {
  if (const auto pool = pool_for("gpuleak_pool_reset", name, true)) pool->reset();
}
}
#pragma GCC visibility pop

}  // namespace gpuleak
