#include "report/supervise/launch.h"

#include <sys/random.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <functional>
#include <utility>

#include "report/model/words.h"
#include "report/read/job.h"
#include "report/supervise/memory_watch.h"
#include "report/supervise/untraced.h"
#include "runtime/options/options.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

constexpr int kForwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void prepend(const char* name, const std::string& value) {
  const std::string before = variable(name);
  setenv(name, (before.empty() ? value : value + ":" + before).c_str(), 1);
}

// LD_PRELOAD is split at spaces too, but the search path is not.
void preload(const fs::path& library) {
  const bool has_space = library.native().find(' ') != std::string::npos;
  if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
  prepend("LD_PRELOAD", has_space ? library.filename() : library);
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");  // or a sanitised program refuses to start behind us
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error)
    throw UserError("cannot write traces in {}: {}; choose another folder with --output", folder.string(),
                    error.message());
}

// The signals that we wait for are blocked, and the child starts with everything as it was given to us.
class Signals {
 public:
  Signals() {
    sigemptyset(&waited_);
    sigaddset(&waited_, SIGCHLD);
    for (const int signal : kForwarded) sigaddset(&waited_, signal);
    sigprocmask(SIG_BLOCK, &waited_, &mask_);
    on_child_ = std::signal(SIGCHLD, SIG_DFL);
  }
  ~Signals() {
    while (wait(0).si_signo != 0) continue;  // they were meant for the command
    restore();
  }

  void restore() const {
    std::signal(SIGCHLD, on_child_);
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
  }

  siginfo_t wait(uint64_t nanoseconds) const {
    siginfo_t info{};
    const timespec limit{static_cast<time_t>(nanoseconds / 1'000'000'000),
                         static_cast<long>(nanoseconds % 1'000'000'000)};
    return sigtimedwait(&waited_, &info, &limit) > 0 ? info : siginfo_t{};
  }

 private:
  sigset_t waited_, mask_;
  sighandler_t on_child_;
};

pid_t start(const Launch& launch, uint64_t run, const Signals& signals) {
  const fs::path library = library_path();
  std::vector<char*> arguments;
  for (const std::string& word : launch.command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  std::array<int, 2> channel{};
  const pid_t child = pipe2(channel.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw UserError("cannot start a process: {}", std::strerror(errno));
  if (child == 0) {
    signals.restore();
    preload(library);
    for (const auto& [name, value] : launch.variables) setenv(name.c_str(), value.c_str(), 1);
    setenv(kOutputOption.variable, fs::absolute(launch.folder).c_str(), 1);
    setenv(kRunVariable, fmt::format("{:x}", run).c_str(), 1);
    execvp(arguments[0], arguments.data());
    const int error = errno;
    _exit(write(channel[1], &error, sizeof error) > 0 ? 127 : 126);
  }
  close(channel[1]);
  int error = 0;
  const bool failed = read(channel[0], &error, sizeof error) > 0;
  close(channel[0]);
  if (!failed) return child;
  waitpid(child, nullptr, 0);
  rmdir(launch.folder.c_str());
  throw LaunchError(fmt::format("cannot run {}: {}", launch.command[0], std::strerror(error)),
                    error == ENOENT ? 127 : 126);
}

// Due ever more rarely as the run ages, and never for more than a small share of the time.
class Chore {
 public:
  Chore(uint64_t shortest_gap, uint64_t longest_gap) : shortest_gap_(shortest_gap), longest_gap_(longest_gap) {}

  // Returns the nanoseconds until it is next due.
  uint64_t do_if_due(const std::function<void()>& work) {
    constexpr uint64_t kTimesPerAge = 150, kGapPerCost = 25;
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (now < due_) return due_ - now;
    const uint64_t used = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    work();
    // The lesser of two, so that one slow round leaves no hole in the readings.
    const uint64_t took = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used,
                   cost = std::min(took, std::exchange(last_took_, took));
    due_ = now + std::max(std::clamp((now - started_) / kTimesPerAge, shortest_gap_, longest_gap_), kGapPerCost * cost);
    return due_ - now;
  }

 private:
  uint64_t shortest_gap_, longest_gap_, last_took_ = 0, started_ = clock_ns(CLOCK_MONOTONIC),
                                        due_ = started_ + shortest_gap_;
};

void supervise(const Launch& launch, LaunchRecord& record, const Signals& signals) {
  const auto host = launch.variables.find(kNoHostOption.variable);
  const bool watches_memory =
      parse_switch(host != launch.variables.end() ? host->second : variable(kNoHostOption.variable), true);
  UntracedWatch untraced(record.pid);
  MemoryWatch memory(record);
  Chore looking(30'000'000, 10'000'000'000), saving(500'000'000, 60'000'000'000);
  int status = 0;
  while (waitpid(record.pid, &status, WNOHANG) == 0) {
    const uint64_t pause = looking.do_if_due([&] {
      const std::vector<Descendant> processes = descendants(record.pid);
      untraced.look(processes);
      if (watches_memory) memory.look(processes);
    });
    saving.do_if_due([&] { write_launch_record(launch.folder, record); });
    // What the terminal sends has reached the command already.
    const siginfo_t signal = signals.wait(pause);
    if (signal.si_signo != 0 && signal.si_signo != SIGCHLD && signal.si_code <= 0 && signal.si_pid != record.pid)
      kill(record.pid, signal.si_signo);
  }
  record.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  record.ended_unix_ns = clock_ns(CLOCK_REALTIME);
  record.gaps = untraced.gaps(launch.folder, record);
  memory.count_oom_kills();
}

}  // namespace

fs::path library_path() {
  fs::path library = (fs::read_symlink("/proc/self/exe").parent_path() / "../lib/libgpuleak.so").lexically_normal();
  if (!fs::exists(library)) throw UserError("{} is missing; keep bin/ and lib/ side by side", library.string());
  if (library.native().find(':') != std::string::npos)
    throw UserError("{} cannot be preloaded from a path with a colon in it; move it", library.string());
  return library;
}

LaunchRecord run_traced(const Launch& launch) {
  make_folder(launch.folder);
  const int rank = read_rank(variable);
  LaunchRecord record{.host = this_host(),
                      .rank = rank < 0 ? std::nullopt : std::optional(rank),
                      .command = launch.command,
                      .started_unix_ns = clock_ns(CLOCK_REALTIME)};
  if (getrandom(&record.run, sizeof record.run, 0) < 0)
    throw UserError("cannot get random bytes: {}", std::strerror(errno));

  const Signals signals;
  record.pid = start(launch, record.run, signals);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  write_launch_record(launch.folder, record);
  supervise(launch, record, signals);
  write_launch_record(launch.folder, record);
  return record;
}

}  // namespace gpuleak
