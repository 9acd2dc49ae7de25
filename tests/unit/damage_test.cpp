// A damaged trace never crashes the reporter, and never passes for a whole one.
#include <algorithm>
#include <tuple>

#include "report/findings/accounts.h"
#include "report/findings/blind_spots.h"
#include "report/findings/describe.h"
#include "report/model/words.h"
#include "tests/unit/catch.h"
#include "tests/unit/recording.h"

namespace gpuleak {
namespace {

using namespace std::string_view_literals;
using File = std::vector<std::byte>;

constexpr int kFoldedSteps = 8, kSteps = 16;

Event leak_in(uint64_t step) {
  return {.time = step * 20'000'000,
          .stack = 3,
          .context = 9,
          .handle = 100 + step,
          .bytes = 4096,
          .thread = 1,
          .work = 1,
          .op = Op::acquire,
          .resource = Resource::device_memory,
          .device = 0};
}

// A leak, with a record of every type: definitions, a checkpoint, and events after it.
File sample_trace() {
  Recording recording;
  define(recording, RecordType::process, ProcessRecord{.pid = 7, .rank = -1}, bytes_of_text("host\0python3\0a.py\0"sv));
  define(recording, RecordType::module, ModuleRecord{.id = 1}, bytes_of_text("/no/such/libjob.so\0"sv));
  define(recording, RecordType::function, FunctionRecord{2}, bytes_of_text("/no/such/a.py\0main\0"sv));
  const std::array<FrameRecord, 2> frames{{{1, 0x10, FrameKind::native}, {2, 41, FrameKind::python_entry}}};
  define(recording, RecordType::stack, StackRecord{3}, bytes_of(frames));
  define(recording, RecordType::note, NoteRecord{4, NoteCode::driver_version}, bytes_of_text("550\0"sv));

  Ledger early;
  for (int step = 0; step < kFoldedSteps; ++step) early.apply(leak_in(step));
  early.apply({.bytes = 1 << 30, .op = Op::meter, .device = 0, .meter = Meter::process});
  REQUIRE(early.write_checkpoint(recording));
  for (int step = kFoldedSteps; step < kSteps; ++step)
    recording.write(RecordType::event, PackedEvent(leak_in(step)).bytes());

  return file_of(recording);
}

struct Outcome {
  bool damaged = false, has_gap = false;
  std::vector<uint64_t> contents;  // counts of all that was read
  std::vector<Finding> findings;
};

Outcome judge(Bytes bytes) {
  const File file(bytes.begin(), bytes.end());  // of the exact size, for a sanitizer's sake
  Trace trace;
  parse_trace(trace, file, {});
  Report report;
  add_blind_spots(report, trace);
  Outcome outcome{!trace.damage.empty(),
                  !report.gaps.empty(),
                  {trace.modules.size(), trace.functions.size(), trace.stacks.size(), trace.notes.size(),
                   trace.ledger->totals().events, trace.ledger->history().points().size()}};
  if (!trace.process) return outcome;

  Symbols symbols;
  Profile profile(trace, symbols);
  const std::vector<Cause> causes = find_causes(profile);
  std::vector<Outlook> outlooks;
  outcome.findings = describe(causes, profile, accounts_of(profile, causes, outlooks));
  return outcome;
}

TEST_CASE("the whole trace shows its leak") {
  const Outcome outcome = judge(sample_trace());
  CHECK_FALSE(outcome.damaged);
  REQUIRE(outcome.findings.size() == 1);
  CHECK(outcome.findings[0].kind == Kind::leak);
  CHECK(outcome.findings[0].live.objects == uint64_t{kSteps});
}

TEST_CASE("a trace cut at any byte is damaged") {
  const File file = sample_trace();
  for (size_t length = 0; length < file.size(); ++length) {
    CAPTURE(length);
    const Outcome outcome = judge(Bytes(file).first(length));
    REQUIRE((outcome.damaged && outcome.has_gap));
  }
}

TEST_CASE("a trace with any byte flipped is refused, or damaged, or has lost nothing") {
  const auto mask = static_cast<std::byte>(GENERATE(0x01, 0xff));
  const File whole = sample_trace();
  const Outcome expected = judge(whole);
  for (size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at, mask);
    File file = whole;
    file[at] ^= mask;
    // Format 2 is read as format 3 is.
    if (at - offsetof(FileHeader, version) < sizeof kFormatVersion && file[at] != std::byte{2}) {
      REQUIRE_THROWS_AS(judge(file), UserError);
    } else if (const Outcome outcome = judge(file); outcome.damaged) {
      REQUIRE(outcome.has_gap);
    } else {
      REQUIRE(outcome.contents == expected.contents);
      REQUIRE(outcome.findings.at(0).live.bytes == expected.findings[0].live.bytes);
    }
  }
}

// A stray write in the traced program can spoil a record before its checksum is taken.
TEST_CASE("a record with any byte flipped under a right checksum is still judged") {
  const auto mask = static_cast<std::byte>(GENERATE(0x01, 0xff));
  const File whole = sample_trace();
  RecordCursor cursor(Bytes(whole).subspan(sizeof(FileHeader)));
  while (const auto record = cursor.next()) {
    const size_t start = record->payload.data() - whole.data();
    for (size_t at = start; at < start + record->payload.size(); ++at) {
      CAPTURE(at, mask, record->type);
      File file = whole;
      file[at] ^= mask;
      const RecordHeader header = RecordHeader::of(record->type, Bytes(file).subspan(start, record->payload.size()));
      std::memcpy(&file[start - sizeof header], &header, sizeof header);
      const Outcome outcome = judge(file);
      REQUIRE((!outcome.damaged || outcome.has_gap));
    }
  }
}

}  // namespace
}  // namespace gpuleak
