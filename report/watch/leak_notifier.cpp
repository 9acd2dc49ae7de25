#include "report/watch/leak_notifier.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "report/model/words.h"
#include "report/render/phrases.h"

namespace gpuleak {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostAtOnce = 8;
constexpr auto kSlow = 5s, kTooSlow = 30s;

// Not its id, which another leak in the same function can take over.
std::string key_of(const Finding& finding) {
  if (!finding.culprit) return finding.id;
  const std::string file = finding.culprit->file.value_or("");
  return join({finding.domain, finding.resource,
               is_cell(file) ? finding.culprit->source.value_or("") : culprit_text(*finding.culprit)},
              "\n");
}

}  // namespace

void LeakNotifier::see(const Report& report) {
  for (const Finding& finding : report.findings)
    if (finding.severity == Severity::error && known_.insert(key_of(finding)).second)
      waiting_.push_back({finding.culprit ? place_text(*finding.culprit) : title(finding), to_json_text(finding)});
}

// Its input is a file, so that a command that reads none of it blocks nothing. It has a group, so all of it can be
// ended.
int LeakNotifier::start(Call& call) const {
  const int input = memfd_create("finding", MFD_CLOEXEC);
  int error = input < 0 || pwrite(input, call.input.data(), call.input.size(), 0) < 0 ? errno : 0;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  sigset_t ignored;
  sigemptyset(&ignored);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored, signal);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const std::array<const char*, 4> arguments{"sh", "-c", command_.c_str(), nullptr};
  if (error == 0)
    error = posix_spawn(&call.pid, "/bin/sh", &files, &attributes, const_cast<char* const*>(arguments.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(input);
  call.began = std::chrono::steady_clock::now();
  return error;
}

std::vector<std::string> LeakNotifier::tend() {
  std::vector<std::string> troubles;
  const auto tell = [&troubles](const Call& call, const std::string& what) {
    troubles.push_back(fmt::format("the --on-leak command for {} {}", call.place, what));
  };
  for (Call& call : running_) {
    const auto age = std::chrono::steady_clock::now() - call.began;
    if (int status = 0; waitpid(call.pid, &status, WNOHANG) != 0) {
      if (WIFEXITED(status) && status != 0) tell(call, fmt::format("failed with status {}", WEXITSTATUS(status)));
      if (WIFSIGNALED(status))
        tell(call, age > kTooSlow ? fmt::format("timed out after {} s, and was killed", kTooSlow.count())
                                  : fmt::format("was killed by signal {}", WTERMSIG(status)));
      call.pid = 0;
    } else if (age > kTooSlow) {
      kill(-call.pid, SIGKILL);
    } else if (age > kSlow && !std::exchange(call.was_called_slow, true)) {
      tell(call, fmt::format("is still running, and will be killed after {} s", kTooSlow.count()));
    }
  }
  std::erase_if(running_, [](const Call& call) { return call.pid == 0; });
  for (; !waiting_.empty() && running_.size() < kMostAtOnce; waiting_.pop_front()) {
    if (const int error = start(waiting_.front())) {
      tell(waiting_.front(), fmt::format("could not be started: {}", std::strerror(error)));
    } else {
      running_.push_back(waiting_.front());
    }
  }
  return troubles;
}

}  // namespace gpuleak
