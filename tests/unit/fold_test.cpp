// Folds are waited for here. In a real run, how many have ended by the exit depends on the writer's share of the CPU.
#include <filesystem>

#include "tests/unit/catch.h"
#include "tests/unit/recording.h"
#include "writer/folding_trace.h"

namespace gpuleak {
namespace {

Recording balanced_pairs(uint64_t stacks) {
  Recording recording;
  const std::vector<FrameRecord> frames(40, {1, 0x10, FrameKind::native});
  uint64_t sequence = 0;
  for (uint64_t stack = 1; stack <= stacks; ++stack) {
    define(recording, RecordType::stack, StackRecord{stack}, std::as_bytes(std::span(frames)));
    for (const Op op : {Op::acquire, Op::release}) {
      Event event{.stack = stack, .handle = 1, .bytes = 512, .op = op, .resource = Resource::device_memory};
      event.time = event.sequence = ++sequence;
      event.thread = 1;
      recording.write(RecordType::event, PackedEvent(event).bytes());
    }
  }
  return recording;
}

TEST_CASE("stacks that hold nothing leave the trace, once the process has been told to define them again") {
  const std::string path = std::filesystem::temp_directory_path() / ("gpuleak-fold-" + std::to_string(getpid()));
  TraceFile file{};
  REQUIRE(file.create_draft(path.c_str()) == 0);
  REQUIRE(file.append({}, Commit::State::buffered) == 0);
  REQUIRE(file.publish(path.c_str()) == 0);
  int times_told = 0;
  FoldingTrace trace(path, file, 1 << 30, 1 << 30, {[] {}, [&times_told] { ++times_told; }});

  CHECK(trace.append(balanced_pairs(300'000).bytes) == 0);
  CHECK(trace.fold_now() == 0);
  CHECK(times_told == 1);
  CHECK(trace.length() > 128 << 20);
  CHECK(trace.fold_now() == 0);
  CHECK(trace.length() < 32 << 20);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace gpuleak
