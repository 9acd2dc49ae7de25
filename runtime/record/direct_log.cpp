#include "runtime/record/direct_log.h"

#include "format/stop.h"
#include "runtime/record/messages.h"
#include "runtime/record/process_state.h"
#include "runtime/record/writer_process.h"

namespace gpuleak {
namespace {

constexpr size_t kLargestBacklog = 64 << 20;
constexpr uint64_t kPatienceForWriter = 2'000'000'000;

// The parent's, in a forked child.
constinit TraceFile inherited_file{};

// These pass, or may.
bool is_temporary(int error) { return error == EMFILE || error == ENFILE; }

}  // namespace

void DirectLog::begin(ProcessState& state) {
  const Locked locked(lock_);
  if (state.phase != Phase::unopened) return;
  const Settings& settings = recording_settings();
  state.started_ns = clock_ns(CLOCK_MONOTONIC);
  process_ = {clock_ns(CLOCK_REALTIME), settings.run, getpid(), getppid(), settings.rank, was_forked()};
  state.phase = Phase::recording;
  if (inherited_file.exists()) inherited_file.close();
  if (!name_trace(path_, settings.folder, process_)) return stop(state, ENAMETOOLONG);
  if (!settings.folder_was_chosen && !was_forked()) tell_user("gpuleak: recording to %s\n", settings.folder.data());
  flush(state);
}

bool DirectLog::write(ProcessState& state, Event& event) {
  const Locked locked(lock_);
  if (state.buffer != nullptr) return false;
  event.sequence = ++sequence_;
  if (!append_record(backlog_, RecordType::event, PackedEvent(event).bytes())) stop(state, ENOMEM);
  flush(state);
  return true;
}

// A stack and its parts wait for the event that uses them.
bool DirectLog::write(ProcessState& state, RecordType type, Bytes payload) {
  const Locked locked(lock_);
  if (state.buffer != nullptr) return false;
  if (!append_record(backlog_, type, payload)) stop(state, ENOMEM);
  if (type == RecordType::note || type == RecordType::killed_child) flush(state);
  return true;
}

void DirectLog::start_writer_now(ProcessState& state) {
  const Locked locked(lock_);
  if (state.buffer != nullptr || state.phase != Phase::recording || getpid() != process_.pid) return;
  if (write_backlog() == 0 && offered_ == nullptr) start_writer();
}

void DirectLog::settle(ProcessState& state) {
  const Locked locked(lock_);
  if (state.buffer != nullptr || state.phase != Phase::recording) return;
  if (const int error = write_backlog()) return stop(state, error);
  hand_over(state, file_.length() >= recording_settings().fold_after || process_.run == 0);
}

void DirectLog::mark_stopped(int cause) {
  const Locked locked(lock_);
  const Descriptor trace(path_.data(), O_RDWR | O_NOFOLLOW);
  FileHeader header;
  if (trace.read(reinterpret_cast<char*>(&header), sizeof header) != sizeof header) return;
  TraceFile file{};
  if (const auto commit = Commit::unpack(header.commit); commit && file.adopt(trace.get(), commit->length) == 0)
    file.mark_stopped(cause);
}

// The trace appears under its name with its beginning whole.
int DirectLog::open_file() {
  PageVector<char> description;
  RecordBytes first;
  if (!describe_process(description, process_) ||
      !append_record(first, RecordType::process, std::as_bytes(description.view())))
    return ENOMEM;
  int error = file_.create_draft(path_.data());
  if (error == ENOENT && (error = make_folder_of(path_)) == 0) error = file_.create_draft(path_.data());
  if (error != 0) return error;
  file_.move_descriptor_up();
  if ((error = file_.append(first.view(), Commit::State::complete)) != 0 || (error = file_.publish(path_.data())) != 0)
    file_.discard_draft(path_.data());
  return error;
}

int DirectLog::write_backlog() {
  int error = file_.exists() ? file_.check() : open_file();
  if (error == EBADF && (error = file_.reopen(path_.data())) == 0) {
    file_.move_descriptor_up();
    error = file_.check();
  }
  if (error != 0) return error;
  inherited_file = file_;
  if (!backlog_.empty()) error = file_.append(backlog_.view(), Commit::State::complete);
  backlog_.resize(0);
  return error;
}

void DirectLog::flush(ProcessState& state) {
  if (state.phase != Phase::recording) return;
  const uint64_t began = clock_ns(CLOCK_MONOTONIC);
  const int error = write_backlog();
  if (is_temporary(error) && backlog_.size() < kLargestBacklog) return;
  if (error != 0) return stop(state, error);
  // If the writer cannot be started, that is tried again each time the count of events has doubled.
  if (wants_writer(began) && offered_ == nullptr && sequence_ > 2 * writer_tried_at_) start_writer();
  const uint64_t max_size = recording_settings().max_trace_size;
  hand_over(state, file_.length() >= max_size / 2);
  if (state.buffer == nullptr && file_.length() >= max_size) stop(state, kTraceTooLarge);
}

bool DirectLog::wants_writer(uint64_t began_ns) {
  // Writing may take this share of the time, and save up 2 ms. One slow write may only be a thread kept waiting.
  constexpr uint64_t kTimePerBudget = 500, kSavedTime = 2'000'000, kLeastCost = 2'000, kMostCost = kSavedTime / 4;
  constexpr uint64_t kShortestWatchedLife = 30'000'000;
  const Settings& settings = recording_settings();
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  paid_until_ = std::max(paid_until_, now) + std::clamp(now - began_ns, kLeastCost, kMostCost) * kTimePerBudget;
  return paid_until_ > now + kSavedTime * kTimePerBudget ||
         file_.length() >= std::min(settings.fold_after, settings.max_trace_size / 4) ||
         (watches_own_memory(settings) && now - process_state()->started_ns >= kShortestWatchedLife);
}

void DirectLog::start_writer() {
  writer_tried_at_ = sequence_;
  // A child of vfork shares this memory, but not the descriptors.
  if (getpid() == process_.pid) offered_ = start_writer_process(process_, path_, file_.descriptor());
}

void DirectLog::hand_over(ProcessState& state, bool may_wait) {
  if (offered_ == nullptr || getpid() != process_.pid ||
      !wait_until(may_wait ? kPatienceForWriter : 0, [this] { return offered_->writer_is_ready != 0; }) ||
      offered_->writer_has_died() || file_.append({}, Commit::State::buffered) != 0)
    return;
  offered_->sequence = sequence_.load();
  offered_->handed_over_length = file_.length();
  state.buffer = offered_;
  file_.close();
}

void DirectLog::stop(ProcessState& state, int cause) {
  if (file_.exists()) file_.mark_stopped(cause);
  stop_recording(state, cause);
}

}  // namespace gpuleak
