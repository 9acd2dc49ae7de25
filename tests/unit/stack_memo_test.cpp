// Whatever the memo recalls must be what a walk of the same stack gives.
#include "runtime/stacks/stack_memo.h"

#include <alloca.h>
#include <pthread.h>

#include <atomic>
#include <random>
#include <thread>

#include "runtime/record/this_thread.h"
#include "runtime/stacks/native_walker.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

struct Tally {
  uint64_t key;
  std::atomic<int> recalled = 0, wrong = 0;
};

void keep(const void* memory = nullptr) { asm volatile("" : : "r"(memory) : "memory"); }

[[gnu::noinline]] uint64_t walk(MemoBuilder* memo) {
  NativeWalker walker;
  uint64_t hash = 1;
  while (const uintptr_t pc = walker.next(memo)) hash = mix(hash, pc);
  return hash;
}

[[gnu::noinline]] void capture(Tally& tally) {
  const auto base = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const uint64_t recalled = recall_native_stack(tally.key, base);
  std::optional<MemoBuilder> memo;
  if (recalled == 0 && !memo.emplace(tally.key, base).is_open()) memo.reset();
  const uint64_t walked = walk(memo ? &*memo : nullptr);
  if (memo) memo->finish(walked);
  tally.recalled += recalled != 0 ? 1 : 0;
  tally.wrong += recalled != 0 && recalled != walked ? 1 : 0;
}

// Each bit of `path` chooses between two calls from the same frame, so all paths are equally deep.
[[gnu::noinline]] void branch(Tally& tally, unsigned path, int depth) {
  if (depth == 0) {
    capture(tally);
    keep();
  } else if (path % 2 == 0) {  // NOLINT(bugprone-branch-clone): two call sites
    branch(tally, path / 2, depth - 1);
    asm volatile("# even");
  } else {
    branch(tally, path / 2, depth - 1);
    asm volatile("# odd");
  }
}

// Splits a fixed depth among frames of varying size, whose unwritten parts keep the words of earlier stacks.
[[gnu::noinline]] void spend(Tally& tally, std::minstd_rand& random, size_t units) {
  const size_t mine = 1 + random() % units;
  keep(alloca(mine * 256));
  mine == units ? branch(tally, random(), 1) : spend(tally, random, units - mine);
  keep();
}

// The hook on pthread_create does this in a traced process.
void measure_stack() {
  pthread_attr_t attributes;
  void* low = nullptr;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  this_thread.stack_low = reinterpret_cast<uintptr_t>(low);
  this_thread.stack_high = this_thread.stack_low + size;
}

template <class Work>
void check_on_threads(uint64_t key, int count, Work work) {
  Tally tally{key};
  {
    std::vector<std::jthread> threads(count);
    for (int index = 0; index < count; ++index) {
      threads[index] = std::jthread([&, index] {
        measure_stack();
        std::minstd_rand random(index + 1);
        for (int turn = 0; turn < 5000; ++turn) work(tally, random);
      });
    }
  }
  CHECK(tally.wrong == 0);
  CHECK(tally.recalled > 500);
}

TEST_CASE("the memo tells callers at one depth apart, also when they outnumber its room") {
  const int threads = GENERATE(1, 4), depth = GENERATE(2, 5);
  check_on_threads(mix(threads, depth), threads,
                   [depth](Tally& tally, auto& random) { branch(tally, random(), depth); });
}

TEST_CASE("the memo is not fooled by frames of a size that only the run knows") {
  const int threads = GENERATE(1, 4);
  check_on_threads(threads, threads, [](Tally& tally, auto& random) { spend(tally, random, 5); });
}

}  // namespace
}  // namespace gpuleak
