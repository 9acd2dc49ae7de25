// Holds the recorder's own unwinder against libunwind, on the same live stack.
#include "runtime/stacks/native_walker.h"

#include <alloca.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

constexpr int kMostFrames = 2048;

// Static, since a signal handler fills it.
struct {
  std::array<uintptr_t, kMostFrames> ours;
  std::array<void*, kMostFrames> reference;
  int our_count, reference_count;
} walks;

// Keeps a call from becoming a jump, and a buffer from being left out.
void keep(const void* memory = nullptr) { asm volatile("" : : "r"(memory) : "memory"); }

[[gnu::noinline]] void walk() {
  NativeWalker walker;
  for (walks.our_count = 0; walks.our_count < kMostFrames; ++walks.our_count)
    if ((walks.ours[walks.our_count] = walker.next()) == 0) break;
  walks.reference_count = unw_backtrace(walks.reference.data(), kMostFrames);
  keep();
}

[[gnu::noinline]] void descend(int depth, void (*bottom)()) {
  depth == 0 ? bottom() : descend(depth - 1, bottom);
  keep();
}

[[gnu::noinline]] void descend_with_alloca(int depth) {
  keep(alloca(1 + depth * 1000));
  depth == 0 ? walk() : descend_with_alloca(depth - 1);
  keep();
}

// Over-aligning a frame of unknown size makes the compiler describe it with a DWARF expression.
[[gnu::noinline]] void realign(int size) {
  alignas(256) std::array<char, 256> aligned{};
  keep(aligned.data());
  keep(alloca(size));
  walk();
  keep();
}

// libunwind starts inside walk() and gives return addresses. Ours starts at its caller and points one byte earlier,
// into the call, except in a frame that a signal interrupted.
void check_walks(int at_least, int interrupted = 0) {
  REQUIRE(walks.our_count >= at_least);
  REQUIRE(walks.our_count == walks.reference_count - 1);
  int exact = 0;
  for (int frame = 0; frame < walks.our_count; ++frame) {
    CAPTURE(frame);
    const uintptr_t distance = reinterpret_cast<uintptr_t>(walks.reference[frame + 1]) - walks.ours[frame];
    REQUIRE(distance <= 1);
    exact += distance == 0 ? 1 : 0;
  }
#ifdef __aarch64__
  interrupted = walks.our_count;  // Here libunwind points into the call too.
#endif
  CHECK(exact == interrupted);
}

TEST_CASE("a deep stack, before and after its frames are cached") {
  for (int pass = 0; pass < 2; ++pass) {
    descend(1000, walk);
    check_walks(1000);
  }
}

TEST_CASE("frames of a size that only the run knows") {
  const int size = GENERATE(20, 21);
  descend_with_alloca(size);
  check_walks(size);
  realign(size);
  check_walks(2);
}

TEST_CASE("a new thread's stack") {
  std::thread(descend, 300, walk).join();
  check_walks(300);
}

TEST_CASE("a stack that passes through the C library") {
  std::array<int, 2> items{};
  std::qsort(items.data(), items.size(), sizeof(int), [](const void*, const void*) { return walk(), 0; });
  check_walks(3);
}

TEST_CASE("a signal handler's stack goes on into what it interrupted") {
  const bool on_signal_stack = GENERATE(false, true);
  std::vector<char> memory(1 << 20);
  const stack_t stack{.ss_sp = memory.data(), .ss_size = memory.size()};
  stack_t old_stack;
  struct sigaction action {
  }, old_action{};
  action.sa_handler = [](int) { descend(5, walk); };
  action.sa_flags = on_signal_stack ? SA_ONSTACK : 0;
  REQUIRE(sigaltstack(&stack, &old_stack) == 0);
  REQUIRE(sigaction(SIGUSR1, &action, &old_action) == 0);
  descend(50, [] { std::raise(SIGUSR1); });
  sigaction(SIGUSR1, &old_action, nullptr);
  sigaltstack(&old_stack, nullptr);
  check_walks(55, 1);
}

}  // namespace
}  // namespace gpuleak
