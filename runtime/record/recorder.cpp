#include "runtime/record/recorder.h"

#include <pthread.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "runtime/format/stop.h"
#include "runtime/process/identity.h"
#include "runtime/record/this_thread.h"
#include "runtime/record/young_objects.h"
#include "runtime/sink/fold.h"
#include "runtime/support/mutex.h"

extern "C" [[gnu::visibility("hidden")]] const char __bss_start, _end;

namespace gpuleak {
namespace {

constexpr uint64_t kShortestPulseGap = 2'000'000;
constexpr uint64_t kPulsesPerRunAge = 2048;

enum class Phase : uint32_t { unopened, recording, stopped };

// All zeros in a new process and in a forked child.
struct State {
  Mutex lock;
  std::atomic<Phase> phase;
  std::atomic<uint32_t> events;
  std::atomic<uint64_t> started_ns;
  pid_t pid;
  uint64_t fold_at, last_sync, sync_paid_until;
  std::atomic<YoungTable*> young;
  std::atomic<bool> young_was_tried;
  bool was_folded, has_exited;
  TraceFile file, spare;
  alignas(64) std::array<std::byte, kFreshBytes> fresh;
  Path path, spare_path;
  LossyCache<16384> defined;
  StackIds stacks;
};

Settings settings;
pid_t first_pid;
std::atomic<State*> current_state;
Mutex setup_lock;

// For kernels that cannot wipe a mapping on fork.
void wipe_in_child() {
  State* state = current_state.load();
  if (state->pid != getpid()) madvise(state, sizeof(State), MADV_DONTNEED);
}

// Other libraries' constructors run before ours, and may already call hooks.
[[gnu::noinline]] State* set_up() {
  const Locked locked(setup_lock);
  if (first_pid != 0) return current_state.load();
  first_pid = getpid();
  read_settings(settings);
  auto* state = static_cast<State*>(map_pages(sizeof(State)));
  if (state == nullptr) return nullptr;
  current_state.store(state);
  if (madvise(state, sizeof(State), MADV_WIPEONFORK) != 0) pthread_atfork(nullptr, nullptr, wipe_in_child);
  return state;
}

State* get_state() {
  State* state = current_state.load(std::memory_order_acquire);
  return state != nullptr ? state : set_up();
}

// Writing to stderr can itself raise SIGPIPE or SIGXFSZ, and neither may reach the program.
void tell_user(const char* text) {
  sigset_t harmful, before, pending;
  sigemptyset(&harmful);
  sigaddset(&harmful, SIGPIPE);
  sigaddset(&harmful, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &harmful, &before);
  sigpending(&pending);
  if (syscall(SYS_write, STDERR_FILENO, text, std::strlen(text)) < 0 && sigismember(&pending, SIGPIPE) == 0) {
    const timespec at_once{};
    syscall(SYS_rt_sigtimedwait, &harmful, nullptr, &at_once, _NSIG / 8);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void stop(State& state, int cause) {
  state.phase = Phase::stopped;
  state.file.mark_stopped(cause);
  std::snprintf(state.spare_path.data(), state.spare_path.size(),
                "gpuleak: stopped recording process %d, which keeps running: cannot write its trace in %.3000s: %s. "
                "%s\n",
                getpid(), settings.folder.data(), stop_cause(cause), stop_remedy(cause));
  tell_user(state.spare_path.data());
}

// A trace appears under its name only once it is whole, so a reader never meets half of a beginning or a fold.
template <class Fill>
int replace_file(State& state, Fill fill) {
  std::snprintf(state.spare_path.data(), state.spare_path.size(), "%.4090s.new", state.path.data());
  int error = state.spare.create(state.spare_path.data(), settings.may_map);
  if (error != 0) return error;
  if ((error = fill(state.spare)) != 0 || (error = state.spare.move_to(state.path.data())) != 0) {
    state.spare.discard();
    return error;
  }
  state.file.close();
  state.file = state.spare;
  std::memset(static_cast<void*>(&state.spare), 0, sizeof state.spare);
  // Each fold rewrites the checkpoint, so the log gets at least as much room again: the cost per event stays flat.
  state.fold_at = state.file.length() + std::max(state.file.length(), settings.fold_after);
  return 0;
}

int open_trace(State& state) {
  state.pid = getpid();
  state.started_ns = clock_ns(CLOCK_MONOTONIC);
  const ProcessRecord process{clock_ns(CLOCK_REALTIME), settings.run, state.pid, getppid(), settings.rank,
                              state.pid != first_pid};
  PageVector<char> description;
  if (!describe_process(description, process)) return ENOMEM;
  if (!name_trace(state.path, settings.folder, process.started_unix_ns)) return ENAMETOOLONG;
  if (const int error = make_folder(settings.folder)) return error;
  const Bytes payload = std::as_bytes(description.view());
  return replace_file(
      state, [&](TraceFile& file) { return file.append(RecordHeader::of(RecordType::process, payload), payload); });
}

[[gnu::noinline]] void open_once(State& state) {
  const Locked locked(state.lock);
  if (state.phase != Phase::unopened) return;
  if (const int error = open_trace(state)) return stop(state, error);
  state.phase = Phase::recording;
  if (settings.folder_was_chosen || was_forked()) return;
  std::snprintf(state.spare_path.data(), state.spare_path.size(), "gpuleak: recording to %.4000s\n",
                settings.folder.data());
  tell_user(state.spare_path.data());
}

State* open_state() {
  State* state = get_state();
  if (state != nullptr && state->phase == Phase::unopened) open_once(*state);
  return state != nullptr && state->phase == Phase::recording ? state : nullptr;
}

int fold_trace(State& state) {
  state.was_folded = true;
  // A checkpoint can be larger than its log, which is then the one to keep.
  return replace_file(state, [&](TraceFile& folded) {
    const int error = fold(state.file, folded);
    return error == 0 && folded.length() > settings.max_trace_size ? kTraceTooLarge : error;
  });
}

// At once while that costs little, and never more than a quarter of a second of events behind.
int sync_if_due(State& state) {
  constexpr uint64_t kLongestLag = 250'000'000, kTimePerBudget = 50, kSavedTime = 20'000'000;
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  if (now < state.sync_paid_until && now - state.last_sync < kLongestLag && !state.has_exited) return 0;
  const int error = state.file.sync();
  state.last_sync = clock_ns(CLOCK_MONOTONIC);
  const uint64_t earliest = now - std::min(now, kSavedTime * kTimePerBudget);
  state.sync_paid_until = std::max(state.sync_paid_until, earliest) + (state.last_sync - now) * kTimePerBudget;
  return error;
}

void write_locked(State& state, RecordType type, const RecordHeader& header, Bytes payload) {
  if (state.phase != Phase::recording) return;
  int error = state.file.append(header, payload);
  if (type == RecordType::event)
    state.events.store(state.events.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  if (error == 0 && state.file.length() >= std::min(state.fold_at, settings.max_trace_size)) {
    error = fold_trace(state);
    if (error == 0 && state.file.length() > settings.max_trace_size / 4 * 3) error = kTraceTooLarge;
  }
  if (error == 0 && !state.file.is_mapped()) error = sync_if_due(state);
  if (error != 0) stop(state, error);
}

void write(State& state, RecordType type, Bytes payload) {
  const RecordHeader header = RecordHeader::of(type, payload);
  const Locked locked(state.lock);
  write_locked(state, type, header, payload);
}

// These read the ledger's state, or end a thread's.
bool must_follow_young_objects(Op op) {
  return op == Op::step || op == Op::meter || op == Op::probe || op == Op::failed_allocation || op == Op::exit ||
         op == Op::thread_exit;
}

void prepare(State& state, Event& event) {
  if (must_follow_young_objects(event.op)) log_young_objects();
  event.time = clock_ns(CLOCK_MONOTONIC) - state.started_ns.load(std::memory_order_relaxed);
  event.thread = this_thread_id();
  event.work = std::exchange(this_thread.work, 0);
}

uint64_t resident_bytes(uintptr_t from, uintptr_t to) {
  const uintptr_t page = getpagesize();
  std::array<unsigned char, 512> pages;
  uint64_t resident = 0;
  for (from -= from % page; from < to; from += pages.size() * page) {
    const size_t count = std::min(pages.size(), (to - from + page - 1) / page);
    if (syscall(SYS_mincore, from, count * page, pages.data()) != 0) break;
    for (const unsigned char flags : std::span(pages).first(count)) resident += (flags & 1) * page;
  }
  return resident;
}

}  // namespace

void start_recording() {
  if (get_state() != nullptr && settings.folder_was_chosen) open_state();
}

const Settings& recording_settings() {
  get_state();
  return settings;
}

bool is_recording() {
  const State* state = get_state();
  return state != nullptr && state->phase != Phase::stopped;
}

bool has_trace() { return is_recording() && get_state()->phase == Phase::recording; }
bool was_forked() { return getpid() != first_pid; }
uint32_t events_written() { return get_state()->events.load(std::memory_order_acquire); }
StackIds& stack_ids() { return get_state()->stacks; }
bool is_defined(uint64_t id) { return get_state()->defined.find(id) != 0; }

void* fresh_in_each_process() { return get_state()->fresh.data(); }

uint64_t resident_bytes_of_tracer() {
  const auto state = reinterpret_cast<uintptr_t>(get_state());
  const uint64_t buffered = [] {
    const Locked locked(get_state()->lock);
    return get_state()->file.bytes_in_memory();
  }();
  return resident_bytes(state, state + sizeof(State)) + page_vector_bytes + buffered +
         resident_bytes(reinterpret_cast<uintptr_t>(&__bss_start), reinterpret_cast<uintptr_t>(&_end));
}

void record(Event event) {
  State* state = open_state();
  if (state == nullptr) return;
  prepare(*state, event);
  write(*state, RecordType::event, bytes_of(event));
}

void record_reading(Event event, bool (*is_settled)(uint32_t), uint32_t since) {
  State* state = open_state();
  if (state == nullptr) return;
  prepare(*state, event);
  const Locked locked(state->lock);
  event.other = is_settled(since) ? kSettled : uint64_t{0};
  write_locked(*state, RecordType::event, RecordHeader::of(RecordType::event, bytes_of(event)), bytes_of(event));
}

void record_as_it_is(const Event& event) {
  if (State* state = open_state()) write(*state, RecordType::event, bytes_of(event));
}

uint64_t trace_time(uint64_t monotonic_ns) {
  return monotonic_ns - std::min(monotonic_ns, get_state()->started_ns.load(std::memory_order_relaxed));
}

YoungTable* young_table() { return get_state()->young.load(std::memory_order_acquire); }

YoungTable* open_young_table() {
  State& state = *get_state();
  if (state.young_was_tried.load(std::memory_order_relaxed) || !has_trace() || state.young_was_tried.exchange(true))
    return young_table();
  void* table = nullptr;
  if (const Locked locked(state.lock); state.file.is_mapped()) {
    std::snprintf(state.spare_path.data(), state.spare_path.size(), "%.4080s%s", state.path.data(),
                  kYoungSuffix.data());
    table = map_new_file(state.spare_path.data(), sizeof(YoungTable));
  }
  if (table != nullptr) note(NoteCode::young_table, "");
  return state.young = static_cast<YoungTable*>(table);
}

void settle_trace() {
  State& state = *get_state();
  const Locked locked(state.lock);
  if (state.phase != Phase::recording) return;
  state.has_exited = true;
  // This fold only saves room: if it fails, the log is still whole.
  const int fold_error = state.was_folded || state.young != nullptr ? fold_trace(state) : 0;
  if (const int error = fold_error == ENOENT ? fold_error : state.file.sync()) stop(state, error);
}

void define(RecordType type, Bytes payload) {
  State* state = open_state();
  uint64_t id = 0;
  if (state == nullptr || !Record{type, payload}.read(id) || is_defined(id)) return;
  write(*state, type, payload);
  state->defined.remember(id, 1);
}

void note(NoteCode code, std::string_view subject) {
  struct {
    NoteRecord head;
    std::array<char, 256> subject;
  } note{};
  const size_t size = subject.copy(note.subject.data(), note.subject.size() - 1);
  note.head = {hash_bytes(subject.data(), size, static_cast<uint64_t>(code)), code, 0};
  define(RecordType::note, bytes_of(note).first(sizeof note.head + size + 1));
}

void record_work(uint32_t amount) {
  this_thread.work += amount;
  const uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (now < this_thread.next_pulse) return;
  const OwnWork own_work;
  if (!is_recording()) return;
  record({.op = Op::pulse});
  const uint64_t age = clock_ns(CLOCK_MONOTONIC) - get_state()->started_ns.load(std::memory_order_relaxed);
  this_thread.next_pulse = now + std::max(kShortestPulseGap, age / kPulsesPerRunAge);
}

}  // namespace gpuleak
