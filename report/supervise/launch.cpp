#include "report/supervise/launch.h"

#include <sys/random.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "report/model/words.h"
#include "report/read/job.h"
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

int supervise(pid_t child, const Signals& signals, UntracedWatch& watch) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const siginfo_t signal = signals.wait(watch.look_if_due());
    // What the terminal sends has reached the command already.
    if (signal.si_signo != 0 && signal.si_signo != SIGCHLD && signal.si_code <= 0 && signal.si_pid != child)
      kill(child, signal.si_signo);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

fs::path library_path() {
  const fs::path library =
      (fs::read_symlink("/proc/self/exe").parent_path() / "../lib/libgpuleak.so").lexically_normal();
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
  UntracedWatch watch(record.pid);
  record.status = supervise(record.pid, signals, watch);
  record.ended_unix_ns = clock_ns(CLOCK_REALTIME);
  record.gaps = watch.gaps(launch.folder, record);
  write_launch_record(launch.folder, record);
  return record;
}

}  // namespace gpuleak
