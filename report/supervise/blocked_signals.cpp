#include "report/supervise/blocked_signals.h"

#include <unistd.h>

#include <cstring>

#include "report/model/words.h"

namespace gpuleak {

BlockedSignals::BlockedSignals() {
  sigset_t all;
  sigfillset(&all);
  descriptor_ = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
  if (descriptor_ < 0) throw UserError("cannot wait for signals: {}", std::strerror(errno));
  sigprocmask(SIG_BLOCK, &all, &mask_);
  on_child_ = std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, the job's status would be lost
}

BlockedSignals::~BlockedSignals() {
  while (next()) continue;
  close(descriptor_);
  restore();
}

void BlockedSignals::restore() const {
  std::signal(SIGCHLD, on_child_);
  sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

std::optional<signalfd_siginfo> BlockedSignals::next() const {
  signalfd_siginfo info{};
  return read(descriptor_, &info, sizeof info) > 0 ? std::optional(info) : std::nullopt;
}

}  // namespace gpuleak
