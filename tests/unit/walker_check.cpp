// Preloaded into a real program, holds the recorder's unwinder and its memo against libunwind inside malloc.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "runtime/record/hook_scope.h"
#include "runtime/stacks/native_walker.h"

extern "C" void* __libc_malloc(size_t size);

namespace gpuleak {
namespace {

constexpr int kMostFrames = 512, kMallocsPerCheck = 7;
std::atomic<bool> is_ready;
std::atomic<uint64_t> mallocs, stacks, frames, recalled, different;

// Returns the stack's hash. libunwind starts a frame further in, and points after each call where ours points into it.
[[gnu::noinline]] uint64_t compare_walks(MemoBuilder* memo) {
  std::array<void*, kMostFrames> reference;
  const int count = unw_backtrace(reference.data(), kMostFrames);
  NativeWalker walker;
  uint64_t hash = 1;
  int frame = 1;
  bool same = true;
  for (uintptr_t pc = 0; (pc = walker.next(memo)) != 0; ++frame) {
    hash = mix(hash, pc);
    same = same && (frame >= count || reinterpret_cast<uintptr_t>(reference[frame]) - pc <= 1);
  }
  ++stacks;
  frames += frame;
  different += same && std::min(frame, kMostFrames) == count ? 0 : 1;
  return hash;
}

[[gnu::noinline]] void check() {
  const auto base = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uint64_t remembered = recall_native_stack(1, base);
  std::optional<MemoBuilder> memo;
  if (remembered == 0 && !memo.emplace(1, base).is_open()) memo.reset();
  const uint64_t hash = compare_walks(memo ? &*memo : nullptr);
  if (memo) memo->finish(hash);
  recalled += remembered != 0 ? 1 : 0;
  different += remembered != 0 && remembered != hash ? 1 : 0;
}

[[gnu::constructor]] void begin() { is_ready = true; }

[[gnu::destructor]] void end() {
  is_ready = false;
  std::fprintf(stderr, "%lu stacks, %lu frames, %lu recalled by the memo, %lu different\n", stacks.load(),
               frames.load(), recalled.load(), different.load());
  if (stacks == 0 || different != 0) std::_Exit(1);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* malloc(size_t size) noexcept {
  if (is_ready && !gpuleak::is_in_hook() && ++mallocs % kMallocsPerCheck == 0) {
    const OwnWork own_work;
    check();
  }
  return __libc_malloc(size);
}

}  // namespace gpuleak
