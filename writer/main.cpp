// gpuleak-writer TRACE DESCRIPTOR: writes and folds one busy process's trace, so that the process does not pay for
// that, and a kill of it loses nothing. The library starts it, outside the job's session and with every signal blocked.
// It ends when the process has.
#include <sys/file.h>
#include <sys/mman.h>

#include <filesystem>
#include <mutex>
#include <thread>

#include "storage/memory_log.h"
#include "storage/writer_address.h"
#include "writer/drain.h"
#include "writer/folding_trace.h"

namespace gpuleak {
namespace {

constexpr uint64_t kBusyGap = 100'000'000, kIdleGap = 500'000'000, kLongestUnsaved = 400'000'000;
constexpr int kRoundsBeforeIdle = 2;
// The process waits for the fold at its exit, which only saves room.
constexpr uint64_t kLargestLastFold = 32 << 20;

// The job's pipes must close when the job closes them.
void close_descriptors_but(std::initializer_list<int> kept) {
  std::vector<int> all;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    all.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : all)
    if (std::ranges::find(kept, descriptor) == kept.end()) close(descriptor);
}

class Writer {
 public:
  Writer(EventBuffer& buffer, int memory) : buffer_(buffer), job_(buffer.job), drain_(buffer) {
    // The process has locked the memory, and its mapping keeps that lock until it exits, is killed or calls exec.
    std::thread([this, memory] {
      while (flock(memory, LOCK_EX) != 0 && errno == EINTR) continue;
      has_ended_ = true;
      buffer_.wake_writer();
    }).detach();
    listen_for_readers();
    if (job_.watches_memory) std::thread([this] { watch_memory(); }).detach();

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&buffer_.writer_life, &attributes);
    pthread_mutex_lock(&buffer_.writer_life);
    buffer_.writer_is_ready = 1;
  }

  [[noreturn]] void run() {
    for (int quiet_rounds = 0;;) {
      const uint32_t wakeups = buffer_.wakeups;
      const bool has_ended = has_ended_, is_exiting = buffer_.exit_flush == EventBuffer::kFlushWanted;
      const std::vector<int> readers = take_readers();
      int cause = write_round(!has_ended);
      if (cause == 0 && is_exiting) cause = settle();
      if (cause == 0) cause = buffer_.stop_cause;
      if (cause != 0 || has_ended) finish(cause);
      for (const int reader : readers) close(reader);
      if (is_exiting) buffer_.exit_flush = EventBuffer::kFlushDone;
      quiet_rounds = records_.empty() ? std::min(quiet_rounds + 1, kRoundsBeforeIdle) : 0;
      // The round after this flag is set finds what was recorded before the process could see it.
      const bool was_idle = buffer_.writer_is_idle.exchange(quiet_rounds == kRoundsBeforeIdle ? 1 : 0) != 0;
      wait_for_change(buffer_.wakeups, wakeups, was_idle && records_.empty() ? kIdleGap : kBusyGap);
    }
  }

 private:
  int write_round(bool may_fold) {
    ++buffer_.heartbeat;
    records_.resize(0);
    if (const uint64_t length = buffer_.handed_over_length; !trace_ && length != 0) {
      TraceFile file{};
      if (const int error = file.adopt(job_.trace_descriptor, length)) return error;
      trace_.emplace(job_.trace.data(), file, job_.fold_after, job_.max_trace_size,
                     FoldingTrace::Listener{[this] { ++buffer_.heartbeat; }, [this] { ++buffer_.stack_generation; }});
    }
    if (!trace_) return 0;
    if (const int error = drain_.take(records_)) return error;
    // Whoever waited for the process may be clearing the folder by now, and would trip over a new file.
    if (!may_fold) trace_->stop_folding();
    return records_.empty() ? 0 : trace_->append(records_.view());
  }

  int settle() {
    save_memory_log();
    // A whole log gives a report more detail, unless most of it is brief pairs.
    const bool was_fast = std::ranges::any_of(buffer_.recent, &RecentAllocation::was_used);
    const bool is_worthwhile =
        trace_ && (trace_->was_folded() || trace_->length() >= job_.fold_after / (was_fast ? 8 : 1));
    return is_worthwhile && trace_->length() <= kLargestLastFold ? trace_->fold_now() : 0;
  }

  [[noreturn]] void finish(int cause) {
    if (trace_) trace_->finish(cause);
    buffer_.stop_cause = cause;
    memory_mutex_.lock();  // so that no draft is left behind
    _exit(0);
  }

  void listen_for_readers() {
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    const WriterAddress address(job_.process);
    if (bind(listener, address.get(), sizeof address) != 0 || listen(listener, SOMAXCONN) != 0) return;
    std::thread([this, listener] {
      for (;; buffer_.wake_writer()) {
        const int reader = accept(listener, nullptr, nullptr);
        if (reader < 0) sleep_ns(kBusyGap);
        const std::scoped_lock lock(readers_mutex_);
        if (reader >= 0) readers_.push_back(reader);
      }
    }).detach();
  }

  std::vector<int> take_readers() {
    const std::scoped_lock lock(readers_mutex_);
    return std::exchange(readers_, {});
  }

  void watch_memory() {
    const LiveProcess process{job_.process.pid, job_.process.parent, job_.process.forked != 0};
    Backoff backoff;
    // Waking costs more than reading, so a level that stands still is read less often.
    constexpr uint64_t kLongestStillGap = 250'000'000;
    for (uint64_t unsaved = 0, gap = 0; !has_ended_;) {
      const uint64_t now = clock_ns(CLOCK_MONOTONIC), used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
      std::unique_lock lock(memory_mutex_);
      const bool has_changed = memory_.look({&process, 1});
      lock.unlock();
      gap = std::max(backoff.gap_after(kMemoryReadings, now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - used),
                     has_changed ? 0 : std::min(2 * gap, kLongestStillGap));
      if ((has_changed || unsaved != 0) && (unsaved += gap) >= kLongestUnsaved) {
        save_memory_log();
        unsaved = 0;
      }
      sleep_ns(gap);
    }
  }

  void save_memory_log() {
    const std::scoped_lock lock(memory_mutex_);
    if (job_.watches_memory && !has_ended_) memory_.save(job_.trace.data() + std::string(kMemorySuffix));
  }

  EventBuffer& buffer_;
  const EventBuffer::Job job_;  // a copy, which the process cannot change
  Drain drain_;
  RecordBytes records_;
  std::optional<FoldingTrace> trace_;
  std::atomic<bool> has_ended_ = false;
  std::mutex readers_mutex_, memory_mutex_;
  std::vector<int> readers_;
  MemoryLog memory_;
};

}  // namespace
}  // namespace gpuleak

int main(int count, char** arguments) {
  using namespace gpuleak;
  // Opened anew, since the descriptor that was passed on shares the process's lock.
  const int memory = count == 3 ? open((std::string("/proc/self/fd/") + arguments[2]).c_str(), O_RDWR) : -1;
  void* shared = mmap(nullptr, sizeof(EventBuffer), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  auto* buffer = static_cast<EventBuffer*>(shared);
  if (shared == MAP_FAILED || buffer->job.layout != kLayout || chdir("/") != 0) {
    if (count != 3) std::fputs("gpuleak-writer is started by libgpuleak.so, and is not run by hand.\n", stderr);
    return 2;
  }
  close_descriptors_but({memory, buffer->job.trace_descriptor});
  Writer(*buffer, memory).run();
}
