#include "cpython/loops/monitoring.h"

#include "runtime/record/recorder.h"

namespace gpuleak::cpython {
namespace {

// The others are set aside for debuggers, coverage, profilers and optimizers.
constexpr std::array kFreeTools = {4, 3};

// In events, each of which takes some tens of nanoseconds.
constexpr int32_t kMostCost = 1 << 16, kCostOfLook = 128, kExcusedByLook = 512;
constexpr int kCalls = -1;

struct Functions {
  Object (*of_sys)(const char*);
  Object (*attribute)(Object, const char*);
  Object (*call_method)(Object, const char*, const char*, ...);
  Object (*new_function)(const void*, Object, Object, Object);
  long (*to_long)(Object);
  void (*keep)(Object);
  void (*drop)(Object);
  void (*clear_error)();
  Object (*main_interpreter)();
  Object (*new_weak_reference)(Object, Object callback);
  Object (*call)(Object, const Object*, size_t, Object);
  int (*set_attribute)(Object, const char*, Object);
  int (*add_call)(Object, int (*)(void*), void*, int flags);
  Object none;
};
Functions python;
Listener listener;
std::atomic<bool> can_watch;
std::atomic<int> tool;  // 0 until it has been taken
Object monitoring, disable, real_use_tool_id, forgetter;

struct Watched {
  std::atomic<Object> code;  // null once it has been freed
  Object weak_reference;
};
constexpr size_t kMostWatched = 1024, kWays = 4;
constinit std::array<Watched, kMostWatched> watched{};
std::array<std::atomic<int32_t>, 4096> costs;

struct Calls {
  std::atomic<uint64_t> count, due, key;
};
struct Counts {
  std::array<Calls, kMostWatched> calls;
  std::array<std::atomic<Object>, 16> wanted;
  std::atomic<bool> is_asking;
};
constinit FreshInEachProcess<Counts> counts;

const PythonLayout& layout() { return *python_runtime.layout.load(std::memory_order_relaxed); }
uint64_t hash_of(Object code) { return PythonFrame(&layout(), nullptr, code, 0, false).hash(); }
uint64_t hash_of_address(Object code) { return mix(0, reinterpret_cast<uintptr_t>(code)); }

std::span<Watched> ways_of(Object code) {
  return std::span(watched).subspan(hash_of_address(code) % (kMostWatched / kWays) * kWays, kWays);
}

Watched* entry_of(Object code) {
  for (Watched& entry : ways_of(code))
    if (entry.code.load(std::memory_order_relaxed) == code) return &entry;
  return nullptr;
}

bool is_instrumented(Object code) { return can_watch && entry_of(code) != nullptr; }

std::atomic<int32_t>& cost_of(Object code, int head) { return costs[mix(hash_of_address(code), head) % costs.size()]; }

// Threads may lose each other's additions, which only delays switching off.
bool can_afford(Object code, int head, int32_t more) {
  auto& cost = cost_of(code, head);
  const int32_t now = std::min(cost.load(std::memory_order_relaxed) + more, kMostCost);
  cost.store(now, std::memory_order_relaxed);
  return now < kMostCost;
}

Object answer(bool goes_on) {
  const Object result = goes_on ? python.none : disable;
  python.keep(result);
  return result;
}

bool is_library_code(Object code) {
  static constinit LossyCache<64> answers{};
  const uint64_t hash = hash_of(code);
  if (const uint64_t known = answers.find(hash)) return known == 1;
  std::array<char, 512> room;
  const bool is_library =
      is_library_path({room.data(), read_text(layout(), at(code, layout().code_file)).to_utf8(room)});
  answers.remember(hash, is_library ? 1 : 2);
  return is_library;
}

Object on_start(Object, const Object* arguments, ptrdiff_t count) {
  PythonWalker frames;
  PythonFrame own, caller;
  Counts* all = counts.get();
  if (count < 1 || all == nullptr || !frames.next(own) || own.code() != arguments[0]) return answer(true);
  listener.starts(own.address());
  if (const Watched* entry = entry_of(own.code());
      entry != nullptr && (!frames.next(caller) || is_library_code(caller.code()))) {
    Calls& calls = all->calls[entry - watched.data()];
    if (++calls.count >= calls.due.load(std::memory_order_relaxed)) this_thread.loop_pace.stacks_to_skip = 0;
  }
  return answer(can_afford(own.code(), kCalls, 1));
}

Object on_jump(Object, const Object* arguments, ptrdiff_t count) {
  PythonFrame own;
  if (count < 3 || !PythonWalker().next(own) || own.code() != arguments[0]) return answer(true);
  const auto target = static_cast<int>(python.to_long(arguments[2]) / 2);
  if (2L * target > python.to_long(arguments[1])) return answer(false);
  const Listener::Jump jump = listener.jumps_back(own.address(), own.code(), target);
  const int32_t cost = jump == Listener::Jump::counted ? 1 : jump == Listener::Jump::unwanted ? kMostCost : kCostOfLook;
  return answer(can_afford(own.code(), target, cost));
}

// Drops the result of a call, and any exception.
bool succeeded(Object result) {
  result != nullptr ? python.drop(result) : python.clear_error();
  return result != nullptr;
}

Object function_of(const Method& method) { return python.new_function(&method, nullptr, nullptr, nullptr); }

bool register_callback(int event, Object function) {
  return function != nullptr &&
         succeeded(python.call_method(monitoring, "register_callback", "iiO", tool.load(), event, function));
}

bool set_events(Object code, int events) {
  return succeeded(python.call_method(monitoring, "set_local_events", "iOi", tool.load(), code, events));
}

Object forget_code(Object, const Object* arguments, ptrdiff_t count) {
  for (Watched& entry : watched)
    if (count == 1 && entry.weak_reference == arguments[0]) entry.code = nullptr;
  return answer(true);
}

// The tool's next user must not be told of our events.
void give_tool_back() {
  for (Watched& entry : watched) {
    if (entry.code.exchange(nullptr) == nullptr) continue;
    const Object code = python.call(entry.weak_reference, nullptr, 0, nullptr);
    if (code != nullptr && code != python.none) set_events(code, 0);
    succeeded(code);
  }
  register_callback(kStartEvent, python.none);
  register_callback(kJumpEvent, python.none);
  succeeded(python.call_method(monitoring, "free_tool_id", "i", tool.exchange(0)));
}

// Stands in for sys.monitoring.use_tool_id, which would raise if the program asked for the id that we have.
Object use_tool_id(Object, const Object* arguments, ptrdiff_t count) {
  if (count == 2 && tool != 0) {
    const long wanted = python.to_long(arguments[0]);
    python.clear_error();
    if (wanted == tool) give_tool_back();
  }
  return python.call(real_use_tool_id, arguments, count, nullptr);
}

// Once for each time that the interpreter is started.
bool adopt(Object module) {
  static const Method kUseToolId{"use_tool_id", use_tool_id, kFastCall, nullptr};
  static const Method kForget{"gpuleak_forget", forget_code, kFastCall, nullptr};
  tool = 0;
  for (Watched& entry : watched) entry.code = entry.weak_reference = nullptr;
  python.keep(monitoring = module);
  if ((disable = python.attribute(module, "DISABLE")) == nullptr ||
      (real_use_tool_id = python.attribute(module, "use_tool_id")) == nullptr ||
      (forgetter = function_of(kForget)) == nullptr)
    return succeeded(nullptr);
  const Object stand_in = function_of(kUseToolId);
  const bool is_set = stand_in != nullptr && python.set_attribute(module, "use_tool_id", stand_in) == 0;
  return succeeded(is_set ? stand_in : nullptr);
}

bool take_tool() {
  static const Method kOnStart{"gpuleak_start", on_start, kFastCall, nullptr};
  static const Method kOnJump{"gpuleak_jump", on_jump, kFastCall, nullptr};
  for (const int id : kFreeTools) {
    if (!succeeded(python.call_method(monitoring, "use_tool_id", "is", id, "gpuleak"))) continue;
    tool = id;
    if (register_callback(kStartEvent, function_of(kOnStart)) && register_callback(kJumpEvent, function_of(kOnJump)))
      return true;
    break;
  }
  return succeeded(nullptr);
}

void watch(Counts& all, Object code) {
  const auto ways = ways_of(code);
  const auto entry = std::ranges::find_if(ways, [](const Watched& way) { return way.code == nullptr; });
  if (is_instrumented(code) || entry == ways.end()) return;
  python.drop(std::exchange(entry->weak_reference, python.new_weak_reference(code, forgetter)));
  if (entry->weak_reference == nullptr) return python.clear_error();
  if (!set_events(code, kStartEvent | kJumpEvent)) return;
  Calls& calls = all.calls[&*entry - watched.data()];
  calls.count = calls.due = calls.key = 0;
  entry->code = code;
}

// Only a code object that is found running is known to be alive.
void watch_wanted_in(Counts& all, PythonWalker frames) {
  for (PythonFrame frame; frames.next(frame);)
    if (all.wanted[hash_of_address(frame.code()) % all.wanted.size()] == frame.code()) watch(all, frame.code());
}

int watch_wanted(void*) {
  const OwnWork own_work;
  Counts* all = counts.get();
  if (all == nullptr || !can_watch || is_python_shutting_down()) return 0;
  const Object module = python.of_sys("monitoring");
  can_watch = module != nullptr && (module == monitoring || adopt(module)) && (tool != 0 || take_tool());
  if (can_watch) watch_wanted_in(*all, PythonWalker());
  for (auto& code : all->wanted) code = nullptr;
  all->is_asking = false;
  return 0;
}

}  // namespace

void prepare_to_watch(const Module& interpreter, const Listener& new_listener) {
  bool has_all = python_runtime.layout != nullptr && layout().minor >= 12;
  const auto find = [&]<class T>(T& field, const char* name) {
    has_all = has_all && (field = reinterpret_cast<T>(find_python_symbol(interpreter, name))) != nullptr;
  };
  find(python.of_sys, "PySys_GetObject");
  find(python.attribute, "PyObject_GetAttrString");
  find(python.call_method, "PyObject_CallMethod");
  find(python.new_function, "PyCMethod_New");
  find(python.to_long, "PyLong_AsLong");
  find(python.keep, "Py_IncRef");
  find(python.drop, "Py_DecRef");
  find(python.clear_error, "PyErr_Clear");
  find(python.main_interpreter, "PyInterpreterState_Main");
  find(python.add_call, "_PyEval_AddPendingCall");
  find(python.new_weak_reference, "PyWeakref_NewRef");
  find(python.call, "PyObject_Vectorcall");
  find(python.set_attribute, "PyObject_SetAttrString");
  find(python.none, "_Py_NoneStruct");
  listener = new_listener;
  can_watch = has_all;
}

bool ask_to_watch(Object code) {
  constexpr int kOnAnyThread = 0;
  Counts* all = can_watch ? counts.get() : nullptr;
  if (all == nullptr || is_instrumented(code)) return false;
  const auto is_free = [code](const Watched& way) { return way.code == nullptr || way.code == code; };
  if (std::ranges::none_of(ways_of(code), is_free)) return false;
  all->wanted[hash_of_address(code) % all->wanted.size()] = code;
  if (!all->is_asking.exchange(true) &&
      python.add_call(python.main_interpreter(), watch_wanted, nullptr, kOnAnyThread) != 0)
    all->is_asking = false;
  return true;
}

bool is_too_costly(Object code, int head) { return cost_of(code, head).load(std::memory_order_relaxed) >= kMostCost; }

bool is_watched(Object code, int head) { return is_instrumented(code) && !is_too_costly(code, head); }

void excuse_cost(Object code, int head) {
  if (is_watched(code, head)) can_afford(code, head, -std::min(kExcusedByLook, cost_of(code, head).load()));
}

std::optional<uint64_t> take_calls(Object code, uint64_t key, uint64_t step) {
  const Watched* entry = can_watch ? entry_of(code) : nullptr;
  if (entry == nullptr || counts.get() == nullptr) return std::nullopt;
  Calls& calls = counts.get()->calls[entry - watched.data()];
  calls.key = key;
  calls.due = step;
  const uint64_t count = calls.count.exchange(0);
  return count != 0 || is_watched(code, kCalls) ? std::optional(count) : std::nullopt;
}

void take_all_calls(void (*add)(uint64_t key, uint64_t calls)) {
  if (monitoring == nullptr || counts.get() == nullptr) return;
  for (Calls& calls : counts.get()->calls)
    if (calls.key != 0 && calls.count != 0) add(calls.key, calls.count.exchange(0));
}

}  // namespace gpuleak::cpython
