#include "cpython/loops/kept_ranges.h"

namespace gpuleak::cpython {
namespace {

struct Entry {
  std::atomic<Object> iterator;
  std::atomic<bool> is_spent;
};
std::array<Entry, 32> entries;
std::atomic<bool> is_call_pending;

std::atomic<Object> range_iterator_type;  // null if none can be kept
Object (*lock_holder)();
int (*add_pending_call)(int (*)(void*), void*);
void (*keep)(Object);
void (*drop)(Object);

// A hook may be inside the interpreter's allocator, so it must free nothing itself.
int drop_spent(void*) {
  is_call_pending = false;
  for (Entry& entry : entries)
    if (entry.is_spent.exchange(false)) drop(entry.iterator.exchange(nullptr));
  return 0;
}

}  // namespace

void prepare_to_keep_ranges(const Module& interpreter) {
  const PythonLayout* layout = python_runtime.layout;
  // An interpreter that can be unloaded may be gone when a loop is found to have ended.
  bool has_all = layout != nullptr && layout->minor <= 11 && !python_runtime.can_be_unloaded;
  const auto find = [&]<class T>(T& function, const char* name) {
    has_all = has_all && (function = reinterpret_cast<T>(interpreter.find_symbol(name))) != nullptr;
  };
  find(lock_holder, "_PyThreadState_UncheckedGet");
  find(add_pending_call, "Py_AddPendingCall");
  find(keep, "Py_IncRef");
  find(drop, "Py_DecRef");
  range_iterator_type = has_all ? static_cast<Object>(find_python_symbol(interpreter, "PyRangeIter_Type")) : nullptr;
}

bool keep_range(Peek& peek, Object iterator) {
  const Object type = range_iterator_type, thread = this_python_thread();
  // A freed one still has its type, but in place of its count of references it has null or an address.
  if (type == nullptr || thread == nullptr || lock_holder() != thread || peek.at(iterator, kObjectType) != type ||
      peek.at<int64_t>(iterator, kObjectReferences) != 1)
    return false;
  const auto is_spent = [](const Entry& entry) { return entry.is_spent.load(); };
  if (std::ranges::count_if(entries, is_spent) >= std::ssize(entries) / 4 && !is_call_pending.exchange(true))
    is_call_pending = add_pending_call(drop_spent, nullptr) == 0;
  const auto free = std::ranges::find_if(entries, [](const Entry& entry) { return entry.iterator == nullptr; });
  if (free == entries.end()) return false;
  keep(free->iterator = iterator);
  return true;
}

// Only a reference that is not the last can be dropped here. No other thread is left to race with.
void forget_parents_ranges() {
  for (Entry& entry : entries) {
    const Object iterator = entry.iterator;
    entry.is_spent = iterator != nullptr && references_to(iterator) == 1;
    if (iterator != nullptr && !entry.is_spent) drop(entry.iterator.exchange(nullptr));
  }
  is_call_pending = false;
}

uint64_t let_go_of_range(Object iterator) {
  const auto taken = at<uint64_t>(iterator, kIteratorIndex);
  for (Entry& entry : entries)
    if (entry.iterator == iterator) entry.is_spent = true;
  return taken;
}

}  // namespace gpuleak::cpython
