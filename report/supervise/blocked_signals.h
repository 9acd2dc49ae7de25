// While this lives, every signal waits to be read. What is unread at the end was meant for the job, and is dropped.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <optional>

namespace gpuleak {

class BlockedSignals {
 public:
  BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

  // The job starts with everything as it was given to us.
  void restore() const;

  int descriptor() const { return descriptor_; }
  std::optional<signalfd_siginfo> next() const;

 private:
  sigset_t mask_;
  sighandler_t on_child_;
  int descriptor_;
};

}  // namespace gpuleak
