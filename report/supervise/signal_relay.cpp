#include "report/supervise/signal_relay.h"

#include <sys/wait.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "support/system.h"

namespace gpuleak {
namespace {

// systemd, Slurm and `timeout` signal one pid after another. Copies that are this close count as one signal.
constexpr uint64_t kGrace = 20'000'000;

uint64_t now() { return clock_ns(CLOCK_MONOTONIC); }

bool is_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

// These always go to a whole group, so they need no witness.
bool is_from_terminal(int signal, int code) {
  return code == SI_KERNEL && (is_stop(signal) || signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH);
}

class SignalRelay {
 public:
  SignalRelay(pid_t job, const BlockedSignals& signals, Witness& witness)
      : job_(job), signals_(signals), witness_(witness) {}

  int run() {
    for (;; wait_to_read(signals_.descriptor(), witness_.socket(), time_to_next())) {
      const uint64_t time = now();
      const bool is_due = !received_.empty() && received_.front().due <= time;
      const std::vector<int> copies = is_due ? witness_.take_all() : witness_.take_reported();
      const uint64_t due = now() + kGrace;
      for (const int signal : copies) witnessed_.push_back({signal, due});
      read_signals(due);
      if (const auto status = reap()) return finish(*status);
      for (; !received_.empty() && received_.front().due <= time; received_.pop_front()) forward(received_.front());
      // A copy is kept for as long as a signal that arrived within its grace is waiting.
      const uint64_t oldest = received_.empty() ? time : received_.front().due - kGrace;
      std::erase_if(witnessed_, [oldest](const Signal& copy) { return copy.due <= oldest; });
      if (received_.empty() && asked_to_stop_ != 0 && job_stopped_by_ != 0) stop();
    }
  }

 private:
  struct Signal {
    int number = 0;
    uint64_t due = 0;  // to be forwarded, or forgotten
    int code = 0;
    sigval value{};
  };

  std::optional<uint64_t> time_to_next() const {
    const std::deque<Signal>& queue = received_.empty() ? witnessed_ : received_;
    if (queue.empty()) return std::nullopt;
    return queue.front().due - std::min(queue.front().due, now());
  }

  void read_signals(uint64_t due) {
    while (const auto info = signals_.next()) {
      const auto number = static_cast<int>(info->ssi_signo);
      const auto sender = static_cast<pid_t>(info->ssi_pid);
      if (number == SIGCHLD && info->ssi_code > 0) continue;
      // Stopping and continuing cancel each other, as they do in the kernel.
      if (number == SIGCONT || is_stop(number)) {
        asked_to_stop_ = number == SIGCONT ? 0 : number;
        std::erase_if(received_, [number](const Signal& earlier) {
          return number == SIGCONT ? is_stop(earlier.number) : earlier.number == SIGCONT;
        });
      }
      // What the job sends to its parent is not meant for itself.
      if (sender != job_ && sender != getpid())
        received_.push_back({number, due, info->ssi_code, {.sival_ptr = reinterpret_cast<void*>(info->ssi_ptr)}});
    }
  }

  // The launcher is also the parent of the job's orphans.
  std::optional<int> reap() {
    int status = 0;
    while (waitpid(job_, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      job_stopped_by_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    }
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
      if (child == job_) return status;
    return std::nullopt;
  }

  bool went_to_group(const Signal& signal) {
    const auto copy = std::ranges::find(witnessed_, signal.number, &Signal::number);
    if (copy == witnessed_.end()) return is_from_terminal(signal.number, signal.code);
    // A witness that was slow to answer must not make its copy stand for a later signal too.
    copy->due = std::min(copy->due, signal.due);
    if (signal.number >= SIGRTMIN) witnessed_.erase(copy);  // these are queued, and each one counts
    return true;
  }

  void forward(const Signal& signal) {
    if (went_to_group(signal)) {
      if (const pid_t group = getpgid(job_); group != getpgrp()) kill(group == job_ ? -job_ : job_, signal.number);
    } else if (signal.code == SI_QUEUE) {
      sigqueue(job_, signal.number, signal.value);
    } else {
      kill(job_, signal.number);
    }
  }

  // A shell takes the terminal back only once its own child has stopped. A job that was stopped by its pid will be
  // continued by its pid, so the launcher does not follow it then.
  void stop() {
    const int asked = std::exchange(asked_to_stop_, 0), signal = is_stop(job_stopped_by_) ? job_stopped_by_ : asked;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const sighandler_t before = std::signal(signal, SIG_DFL);
    raise(signal);
    // From here on a SIGCONT cancels the signal. One that came just before shows in the job's state.
    if (siginfo_t news{};
        waitid(P_PID, job_, &news, WEXITED | WCONTINUED | WNOHANG | WNOWAIT) == 0 && news.si_pid == 0) {
      sigprocmask(SIG_UNBLOCK, &only, nullptr);
      sigprocmask(SIG_BLOCK, &only, nullptr);
    }
    std::signal(signal, SIG_IGN);  // discards it if it is still pending
    std::signal(signal, before);
  }

  // The launcher's copy of the signal that ended the job may still be on its way, and must not cost the verdict.
  int finish(int status) const {
    if (WIFSIGNALED(status) || !received_.empty() || !witnessed_.empty()) wait_to_read(-1, -1, kGrace);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  const pid_t job_;
  const BlockedSignals& signals_;
  Witness& witness_;
  std::deque<Signal> received_, witnessed_;
  int asked_to_stop_ = 0, job_stopped_by_ = 0;
};

}  // namespace

int relay_signals_until_exit(pid_t job, const BlockedSignals& signals, Witness& witness) {
  return SignalRelay(job, signals, witness).run();
}

}  // namespace gpuleak
