// Threads race through the recorder's stack caches, young objects, log and folds. The trace must then hold exactly
// what they still do. scripts/sanitize runs this under TSan, which cannot be put into a preloaded library.
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>
#include <vector>

#include "ledger/ledger.h"
#include "runtime/record/recorder.h"
#include "runtime/record/this_thread.h"
#include "runtime/record/young_objects.h"
#include "runtime/stacks/capture.h"

namespace gpuleak {
namespace {

constexpr int kThreads = 4, kTurns = 50'000;

std::array<std::atomic<uint64_t>, 37> shared;
std::atomic<uint64_t> next_handle = 1;

[[gnu::noinline]] uint64_t stack_at(unsigned depth) {
  const uint64_t stack = depth == 0 ? capture_stack("allocate", nullptr) : stack_at(depth - 1);
  asm volatile("");
  return stack;
}

void work(int seed) {
  const OwnWork own_work;
  // As the hook on pthread_create would, so that the memo is used.
  this_thread.stack_high = pthread_self();
  this_thread.stack_low = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - (64 << 10);
  std::minstd_rand random(seed);
  for (int turn = 0; turn < kTurns; ++turn) {
    const uint64_t handle = next_handle.fetch_add(1, std::memory_order_relaxed);
    record_young({.stack = stack_at(random() % 40),
                  .handle = handle,
                  .bytes = 512,
                  .op = Op::acquire,
                  .resource = Resource::tensor});
    // Relaxed, so that the test itself orders nothing between the threads.
    const uint64_t old = shared[random() % shared.size()].exchange(handle, std::memory_order_relaxed);
    if (Event young; old != 0 && !take_young(old, Resource::tensor, young))
      record({.handle = old, .detail = events_written(), .op = Op::release, .resource = Resource::tensor});
    if (turn % 1000 == 0) record({.op = Op::step});
  }
}

size_t tensors_in(const std::filesystem::path& trace) {
  std::vector<char> file(std::filesystem::file_size(trace));
  std::ifstream(trace, std::ios::binary).read(file.data(), std::ssize(file));
  Ledger ledger;
  RecordCursor cursor(std::as_bytes(std::span(file)).subspan(sizeof(FileHeader)));
  while (const auto record = cursor.next()) ledger.read(*record);
  size_t tensors = 0;
  for (const Site& site : ledger.history().sites())
    if (site.key.resource == Resource::tensor) tensors += site.live.objects;
  return tensors;
}

}  // namespace
}  // namespace gpuleak

int main() {
  using namespace gpuleak;
  std::string folder = std::filesystem::temp_directory_path() / "gpuleak-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 2;
  setenv("GPULEAK_OUTPUT", folder.c_str(), 1);
  setenv("GPULEAK_FOLD_AFTER", "64KiB", 1);
  {
    std::array<std::jthread, kThreads> threads;
    for (int index = 0; index < kThreads; ++index) threads[index] = std::jthread(work, index + 1);
  }
  record({.op = Op::exit});
  size_t tensors = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (entry.path().extension() == kTraceSuffix) tensors += tensors_in(entry);
  std::filesystem::remove_all(folder);
  std::printf("%zu tensors of %zu; the table of young objects was %s\n", tensors, shared.size(),
              young_table() != nullptr ? "used" : "not used");
  return tensors == shared.size() ? 0 : 1;
}
