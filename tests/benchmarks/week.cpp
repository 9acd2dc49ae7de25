// week FOLDER [EVENTS_PER_SECOND [SECONDS]]: a week of tensors from 2,000 sites, on an injected clock. One busy site
// leaks 1 MiB in the last hour. Every event goes through the writer's own file and fold; `gpuleak report FOLDER`
// judges it. With SECONDS, it prints a line when the week is over, and goes on for that long in real time at the
// default rate.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <random>
#include <thread>
#include <vector>

#include "format/event.h"
#include "format/options.h"
#include "tests/unit/recording.h"
#include "writer/trace_writer.h"

namespace gpuleak {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kSecond = 1'000'000'000, kHour = 3600 * kSecond, kWeek = 7 * 24 * kHour, kLeakStart = kWeek - kHour;
constexpr uint64_t kSites = 2000, kLeakingSite = 1234, kFrames = 30;
constexpr uint64_t kLeakedBytes = 64 << 10, kLeaksPerHour = 16;
constexpr uint64_t kDefaultRate = 10'000, kFunction = 1, kFirstStack = 100;

void require(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

class WeekTrace final : public RecordWriter {
 public:
  explicit WeekTrace(const std::string& name) {
    Path path{};
    name.copy(path.data(), path.size() - 1);
    trace_.begin(path, {kDefaultFoldAfter, kDefaultMaxTraceSize});
  }

  bool write(RecordType type, Bytes payload) override {
    require(trace_.add(type, payload) ? 0 : ENOMEM);
    if (trace_.waiting_bytes() >= 1 << 20) flush();
    return true;
  }

  // The clock runs far ahead of a real job's, so the events wait for each fold.
  void flush() {
    require(trace_.flush());
    largest_ = std::max(largest_, trace_.file().length());
    require(trace_.finish_fold());
  }

  void finish() {
    constexpr double kMiB = 1 << 20;
    flush();
    require(trace_.fold_now());
    std::printf("trace: %.1f MiB at the end, %.1f MiB at most\n", trace_.file().length() / kMiB, largest_ / kMiB);
  }

 private:
  TraceWriter trace_{};
  uint64_t largest_ = 0;
};

// A site's number is its line in train.py.
void define_sites(WeekTrace& trace) {
  define(trace, RecordType::process, ProcessRecord{.pid = 1, .rank = -1}, bytes_of_text("host\0python\0train.py\0"sv));
  define(trace, RecordType::function, FunctionRecord{kFunction}, bytes_of_text("/job/train.py\0step\0"sv));
  for (uint32_t site = 1; site <= kSites; ++site) {
    std::array<FrameRecord, kFrames> frames;
    frames.fill({kFunction, site, FrameKind::python});
    define(trace, RecordType::stack, StackRecord{kFirstStack + site}, bytes_of(frames));
  }
}

void run_week(WeekTrace& trace, uint64_t events_per_second, uint64_t live_seconds) {
  uint64_t time = 0, events = 0, next_leak = kLeakStart;
  const auto write = [&](Op op, uint64_t site, uint64_t handle, uint64_t bytes) {
    const Event event{.sequence = events + 1,
                      .time = time,
                      .stack = op == Op::acquire ? kFirstStack + site : 0,
                      .handle = handle * 512,
                      .bytes = bytes,
                      .began = op == Op::release ? events : 0,
                      .thread = 1,
                      .op = op,
                      .resource = op == Op::exit ? Resource::none : Resource::tensor,
                      .device = 0};
    trace.write(RecordType::event, PackedEvent(event).bytes());
    ++events;
    time += kSecond / events_per_second;
  };

  // Each step is a forward pass that makes a tensor at every site, and a backward pass that frees them.
  std::minstd_rand random(1);
  const auto step = [&] {
    const uint64_t batch = 1 + random() % 32;
    for (uint64_t site = 1; site <= kSites; ++site) write(Op::acquire, site, site, batch * 4096 * (1 + site % 16));
    for (; next_leak <= time; next_leak += kHour / kLeaksPerHour)
      write(Op::acquire, kLeakingSite, next_leak / kSecond, kLeakedBytes);
    for (uint64_t site = kSites; site >= 1; --site) write(Op::release, site, site, 0);
  };
  while (time < kWeek) step();
  trace.flush();
  if (live_seconds != 0) std::puts("live");
  std::fflush(stdout);
  events_per_second = kDefaultRate;
  for (uint64_t left = live_seconds * kDefaultRate / (2 * kSites); left != 0; --left) {
    step();
    trace.flush();
    std::this_thread::sleep_for(std::chrono::nanoseconds(2 * kSites * kSecond / kDefaultRate));
  }
  write(Op::exit, 0, 0, 0);
  std::printf("%lu events; the leak is at train.py:%lu\n", events, kLeakingSite);
}

}  // namespace
}  // namespace gpuleak

int main(int count, char** arguments) {
  const long rate = count >= 3 ? std::atol(arguments[2]) : long{gpuleak::kDefaultRate};
  if (count < 2 || count > 4 || rate < 1 || rate > 1'000'000) {
    std::fputs("usage: week FOLDER [EVENTS_PER_SECOND [SECONDS]]\n", stderr);
    return 2;
  }
  std::filesystem::create_directories(arguments[1]);
  gpuleak::WeekTrace trace(std::string(arguments[1]) + "/week.gpuleak");
  gpuleak::define_sites(trace);
  gpuleak::run_week(trace, rate, count == 4 ? std::atol(arguments[3]) : 0);
  trace.finish();
}
