// A host leak is judged apart from the set-up before it.
#include "report/verdict/cause.h"
#include "tests/unit/catch.h"
#include "tests/unit/recording.h"

namespace gpuleak {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kImport = 10, kLeak = 11;  // stacks, and their lines in train.py

class TorchScript {
 public:
  TorchScript() {
    define(recording_, RecordType::process, ProcessRecord{.pid = 7, .rank = -1}, bytes_of_text("host\0python3\0"sv));
    define(recording_, RecordType::module, ModuleRecord{.id = 1}, bytes_of_text("/usr/lib/no/libc10.so\0"sv));
    define(recording_, RecordType::function, FunctionRecord{2}, bytes_of_text("/no/such/train.py\0main\0"sv));
    define(recording_, RecordType::function, FunctionRecord{3}, bytes_of_text("<frozen importlib._bootstrap>\0f\0"sv));
    for (const uint32_t line : {kImport, kLeak}) {
      std::vector<FrameRecord> frames{{1, 0x10, FrameKind::native}, {2, line, FrameKind::python_entry}};
      if (line == kImport) frames.insert(frames.begin() + 1, {3, 1, FrameKind::python});
      define(recording_, RecordType::stack, StackRecord{line}, std::as_bytes(std::span(frames)));
    }
  }

  void allocate(uint64_t stack, uint64_t bytes) {
    write({.stack = stack, .handle = ++handle_, .bytes = bytes, .op = Op::acquire, .resource = Resource::heap});
  }
  void sleep(uint64_t milliseconds) { time_ += milliseconds * kMillisecond; }

  // The stack and the live bytes of each error.
  std::map<uint64_t, uint64_t> errors() {
    write({.op = Op::exit});
    const auto file = file_of(recording_);
    Trace trace;
    parse_trace(trace, file, {});
    Symbols symbols;
    Evidence evidence(trace, symbols);
    std::vector<Cause> causes = find_causes(evidence);
    merge_causes(causes, evidence);
    weigh_host_causes(causes, evidence);
    std::map<uint64_t, uint64_t> errors;
    for (const Cause& cause : causes)
      if (severity_of(cause) == Severity::error) errors[evidence.sites[cause.site()].key.stack] = *cause.live.bytes;
    return errors;
  }

 private:
  void write(Event event) {
    event.time = ++time_;
    event.thread = 1;
    recording_.write(RecordType::event, bytes_of(event));
  }

  Recording recording_;
  uint64_t time_ = 0, handle_ = 0;
};

TEST_CASE("a leak is not merged with the import before it") {
  constexpr uint64_t kBlock = 256 << 10;
  const uint64_t imported = GENERATE(kBlock / 2, kBlock * 4);
  TorchScript script;
  for (int index = 0; index < 100; ++index) {
    script.allocate(kImport, imported);
    script.sleep(80);
  }
  for (int step = 0; step < 100; ++step) {
    script.allocate(kLeak, kBlock);
    script.sleep(18);
  }
  CHECK(script.errors() == std::map<uint64_t, uint64_t>{{kLeak, 100 * kBlock}});
}

}  // namespace
}  // namespace gpuleak
