// week FOLDER [EVENTS_PER_SECOND]: a week of tensors from 2,000 sites, on an injected clock. One busy site leaks 1 MiB
// an hour from day four. Every event goes through the recorder's own file and fold; `gpuleak report FOLDER` judges it.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <random>
#include <vector>

#include "runtime/format/event.h"
#include "runtime/options/options.h"
#include "runtime/sink/fold.h"

namespace gpuleak {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kSecond = 1'000'000'000, kHour = 3600 * kSecond, kWeek = 7 * 24 * kHour, kLeakStart = 3 * 24 * kHour;
constexpr uint64_t kSites = 2000, kLeakingSite = 1234, kFrames = 30;
constexpr uint64_t kLeakedBytes = 64 << 10, kLeaksPerHour = 16;
constexpr uint64_t kFunction = 1, kFirstStack = 100;

void require(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

// Folds on the recorder's schedule.
class FoldingTrace {
 public:
  explicit FoldingTrace(std::string path) : path_(std::move(path)) { require(file_.create(path_.c_str(), true)); }

  void write(RecordType type, Bytes payload) {
    require(file_.append(RecordHeader::of(type, payload), payload));
    if (file_.length() >= fold_at_) fold_now();
  }

  template <class Head>
  void define(RecordType type, const Head& head, Bytes rest) {
    std::vector<std::byte> payload(sizeof head + rest.size());
    std::ranges::copy(rest, std::ranges::copy(bytes_of(head), payload.begin()).out);
    write(type, payload);
  }

  void fold_now() {
    TraceFile folded{};
    require(folded.create((path_ + ".new").c_str(), true));
    require(fold(file_, folded));
    require(folded.move_to(path_.c_str()));
    largest_ = std::max(largest_, file_.length());
    most_on_disk_ = std::max(most_on_disk_, file_.length() + folded.length());
    file_.close();
    file_ = folded;
    fold_at_ = file_.length() + std::max(file_.length(), kDefaultFoldAfter);
  }

  void print_sizes() const {
    constexpr double kMiB = 1 << 20;
    std::printf("trace: %.1f MiB at the end, %.1f MiB at most, %.1f MiB with its replacement during a fold\n",
                file_.length() / kMiB, largest_ / kMiB, most_on_disk_ / kMiB);
  }

 private:
  std::string path_;
  TraceFile file_{};
  uint64_t fold_at_ = kDefaultFoldAfter, largest_ = 0, most_on_disk_ = 0;
};

// A site's number is its line in train.py.
void define_sites(FoldingTrace& trace) {
  trace.define(RecordType::process, ProcessRecord{.pid = 1, .rank = -1}, bytes_of_text("host\0python\0train.py\0"sv));
  trace.define(RecordType::function, FunctionRecord{kFunction}, bytes_of_text("/job/train.py\0step\0"sv));
  for (uint32_t site = 1; site <= kSites; ++site) {
    std::array<FrameRecord, kFrames> frames;
    frames.fill({kFunction, site, FrameKind::python});
    trace.define(RecordType::stack, StackRecord{kFirstStack + site}, bytes_of(frames));
  }
}

void run_week(FoldingTrace& trace, uint64_t events_per_second) {
  uint64_t time = 0, events = 0, next_leak = kLeakStart;
  const auto write = [&](Op op, uint64_t site, uint64_t handle, uint64_t bytes) {
    const Event event{.time = time,
                      .stack = op == Op::acquire ? kFirstStack + site : 0,
                      .handle = handle * 512,
                      .bytes = bytes,
                      .thread = 1,
                      .detail = op == Op::release ? static_cast<uint32_t>(events) : 0,
                      .op = op,
                      .resource = op == Op::exit ? Resource::none : Resource::tensor,
                      .device = 0};
    trace.write(RecordType::event, bytes_of(event));
    ++events;
    time += kSecond / events_per_second;
  };

  // Each step is a forward pass that makes a tensor at every site, and a backward pass that frees them.
  std::minstd_rand random(1);
  while (time < kWeek) {
    const uint64_t batch = 1 + random() % 32;
    for (uint64_t site = 1; site <= kSites; ++site) write(Op::acquire, site, site, batch * 4096 * (1 + site % 16));
    for (; next_leak <= time; next_leak += kHour / kLeaksPerHour)
      write(Op::acquire, kLeakingSite, next_leak / kSecond, kLeakedBytes);
    for (uint64_t site = kSites; site >= 1; --site) write(Op::release, site, site, 0);
  }
  write(Op::exit, 0, 0, 0);
  std::printf("%lu events; the leak is at train.py:%lu\n", events, kLeakingSite);
}

}  // namespace
}  // namespace gpuleak

int main(int count, char** arguments) {
  const long rate = count == 3 ? std::atol(arguments[2]) : 10'000;
  if (count < 2 || count > 3 || rate < 1 || rate > 1'000'000) {
    std::fputs("usage: week FOLDER [EVENTS_PER_SECOND]\n", stderr);
    return 2;
  }
  std::filesystem::create_directories(arguments[1]);
  gpuleak::FoldingTrace trace(std::string(arguments[1]) + "/week.gpuleak");
  gpuleak::define_sites(trace);
  gpuleak::run_week(trace, rate);
  trace.fold_now();
  trace.print_sizes();
}
