// A trace that is folded into checkpoints on another thread while records go on being appended.
#pragma once

#include <functional>
#include <future>
#include <string>

#include "writer/fold.h"

namespace gpuleak {

// Functions that can fail return 0 or a cause from stop.h.
class FoldingTrace {
 public:
  struct Listener {
    std::function<void()> is_waiting;     // called often while an append has to wait for a fold
    std::function<void()> forget_stacks;  // every stack must be defined again before its next use
  };

  FoldingTrace(std::string path, TraceFile file, uint64_t fold_after, uint64_t max_size, Listener listener);

  int append(Bytes records);
  int fold_now();
  int finish_fold();  // if one is running
  void stop_folding() { fold_at_ = UINT64_MAX; }

  // Leaves a running fold behind, so the process should end next.
  void finish(int stop_cause);

  uint64_t length() const { return file_.length(); }
  bool was_folded() const { return was_folded_; }

 private:
  int start_fold();
  int copy_new_records(uint64_t leaving);
  int replace_by_draft(const Folded& folded);

  const std::string path_;
  const uint64_t fold_after_, max_size_;
  const Listener listener_;
  TraceFile file_;
  std::atomic<uint64_t> length_;  // of file_, for the other thread
  uint64_t fold_at_, stacks_kept_from_ = 0;
  bool was_folded_ = false;

  // These are the other thread's while it runs.
  TraceFile draft_{};
  uint64_t copied_ = 0, checkpoint_length_ = 0;
  std::future<Folded> fold_;
};

}  // namespace gpuleak
