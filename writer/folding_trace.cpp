#include "writer/folding_trace.h"

#include <sys/resource.h>

#include <thread>

#include "format/stop.h"

namespace gpuleak {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostUnusedStacks = 16384;

// Whole records from the front, of about `wanted` bytes in all.
size_t whole_records(Bytes records, size_t wanted) {
  if (records.size() <= wanted) return records.size();
  size_t size = 0;
  for (RecordHeader header; size <= wanted && Record{{}, records.subspan(size)}.read(header);)
    size += record_length(header.size());
  return size;
}

}  // namespace

FoldingTrace::FoldingTrace(std::string path, TraceFile file, uint64_t fold_after, uint64_t max_size, Listener listener)
    : path_(std::move(path)),
      fold_after_(fold_after),
      max_size_(max_size),
      listener_(std::move(listener)),
      file_(file),
      length_(file.length()),
      fold_at_(fold_after) {}

int FoldingTrace::append(Bytes records) {
  do {
    const size_t size = whole_records(records, max_size_ / 8);
    int error = file_.check();
    if (error == 0) error = file_.append(records.first(size), Commit::State::buffered);
    records = records.subspan(size);
    length_ = file_.length();
    if (error == 0 && fold_.valid() && fold_.wait_for(0s) == std::future_status::ready) error = finish_fold();
    if (error == 0 && length() >= max_size_) error = fold_now();
    if (error == 0 && length() >= max_size_) error = kTraceTooLarge;
    if (error != 0) return error;
    if (!fold_.valid() && length() >= fold_at_) start_fold();
  } while (!records.empty());
  return 0;
}

int FoldingTrace::fold_now() {
  if (const int error = finish_fold()) return error;
  return start_fold() == 0 ? finish_fold() : 0;
}

int FoldingTrace::start_fold() {
  // If this one fails, the log is still whole, and the next may succeed.
  fold_at_ = 2 * length();
  if (const int error = draft_.create_draft(path_.c_str())) return error;
  copied_ = length();
  fold_ = std::async(std::launch::async, [this, stacks_kept_from = stacks_kept_from_] {
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5);  // for this thread alone
    Folded folded = fold(file_.descriptor(), copied_, stacks_kept_from, draft_);
    checkpoint_length_ = draft_.length();
    if (folded.error == 0) folded.error = copy_new_records(1 << 20);
    // ext4 would do this during the rename, when no record can be appended.
    sync_file_range(draft_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return folded;
  });
  return 0;
}

int FoldingTrace::copy_new_records(uint64_t leaving) {
  for (RecordBytes piece; length_ - copied_ > leaving; piece.resize(0)) {
    if (read_piece(file_.descriptor(), copied_, length_, piece) == 0) return EIO;
    if (const int error = draft_.append(piece.view(), Commit::State::buffered)) return error;
    copied_ += piece.size();
  }
  return 0;
}

int FoldingTrace::finish_fold() {
  if (!fold_.valid()) return 0;
  while (fold_.wait_for(10ms) != std::future_status::ready) listener_.is_waiting();
  const int error = replace_by_draft(fold_.get());
  if (error != 0) draft_.discard_draft(path_.c_str());
  return error == kTooManyObjects || error == kTraceTooLarge || error == kTraceTaken ? error : 0;
}

int FoldingTrace::replace_by_draft(const Folded& folded) {
  int error = folded.error;
  if (error == 0 && checkpoint_length_ > max_size_ / 4 * 3) error = kTraceTooLarge;
  if (error == 0) error = copy_new_records(0);
  if (error == 0) error = file_.check();
  if (error == 0) error = draft_.publish(path_.c_str());
  if (error != 0) return error;

  // Closing the old file frees its pages, which takes a while.
  std::thread([old = std::exchange(file_, draft_)]() mutable { old.close(); }).detach();
  length_ = length();
  was_folded_ = true;
  // Each fold rewrites the checkpoint, so the log gets at least as much room again: the cost per event stays flat.
  fold_at_ = checkpoint_length_ + std::max(checkpoint_length_, fold_after_);
  stacks_kept_from_ = folded.unused_stacks > kMostUnusedStacks ? length() : 0;
  if (stacks_kept_from_ != 0) listener_.forget_stacks();
  return 0;
}

void FoldingTrace::finish(int stop_cause) {
  if (fold_.valid()) TraceFile{}.discard_draft(path_.c_str());
  if (stop_cause != 0) return file_.mark_stopped(stop_cause);
  if (file_.check() == 0) file_.append({}, Commit::State::complete);
}

}  // namespace gpuleak
