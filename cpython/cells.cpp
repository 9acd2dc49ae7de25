// IPython keeps each cell's number in its compiler, its code in linecache, and its text in a variable such as _i3. A
// hook may not hold the interpreter's lock, so the main thread is asked to read them. That runs no Python code.
#include "cpython/cells.h"

#include <cstdio>

#include "cpython/objects.h"
#include "runtime/record/recorder.h"

namespace gpuleak {
namespace {

using namespace cpython;

constexpr size_t kLongestText = 24 << 10, kLongestFile = 1024;

struct Asking {
  std::atomic<bool> is_pending;
  std::atomic<uint64_t> due;
};
constinit FreshInEachProcess<Asking> askings;
std::atomic<bool> can_ask, is_notebook;

Object item_of(Object dict, const char* key) { return dict != nullptr ? api.find_item(dict, key) : nullptr; }

Object variables_of(const char* name) {
  const Object module = item_of(api.modules(), name);
  return module != nullptr && api.is_subtype(type_of(module), api.module_type) != 0 ? api.dict_of_module(module)
                                                                                    : nullptr;
}

// Borrowed from its owner, since these are plain attributes. Any other would not outlive our reference.
Object attribute_of(Object object, const char* name) {
  const Object value = object != nullptr ? api.get_attribute(object, name) : nullptr;
  const bool is_kept = value != nullptr && references_to(value) > 1;
  api.drop(value);
  api.clear_error();
  return is_kept ? value : nullptr;
}

void append(PageVector<char>& payload, Object string, size_t end) {
  if (string != nullptr && is(string, kString) && payload.size() < end)
    payload.resize(payload.size() +
                   read_text(*api.layout, string, kLongestText).to_utf8({payload.end(), end - payload.size()}));
}

void record_cell(Object file, int32_t number, Object variables) {
  const PythonText name = read_text(*api.layout, file);
  const CellRecord cell{hash_bytes(name.data, name.length * name.width, number), number, 0};
  PageVector<char> payload;
  if (process_state()->defined.find(cell.id) != 0 || !payload.make_room(kLongestFile + 2 * kLongestText + 8)) return;
  std::memcpy(payload.begin(), &cell, sizeof cell);
  payload.resize(sizeof cell);
  append(payload, file, kLongestFile);
  payload.push('\0');

  constexpr int kLinesInEntry = 2;
  const Object entry = item_of(item_of(variables_of("linecache"), "cache"), payload.begin() + sizeof cell);
  const bool is_whole = entry != nullptr && is(entry, kTuple) && length_of(entry, Kind::tuple) > kLinesInEntry;
  const Object lines = is_whole ? api.tuple_item(entry, kLinesInEntry) : nullptr;
  if (lines == nullptr || !is(lines, kList)) return;
  const size_t end = payload.size() + kLongestText;
  for (const Object line : std::span(at<const Object*>(lines, kListItems), length_of(lines, Kind::list)))
    append(payload, line, end);
  payload.push('\0');

  std::array<char, 16> variable;
  std::snprintf(variable.data(), variable.size(), "_i%d", number);
  append(payload, item_of(variables, variable.data()), payload.size() + kLongestText);
  payload.push('\0');
  define(RecordType::cell, std::as_bytes(payload.view()));
}

int record_cells(void*) {
  const OwnWork own_work;
  if (Asking* asking = askings.get()) asking->is_pending = false;
  if (!has_trace() || is_python_shutting_down()) return 0;
  const Object variables = variables_of("__main__");
  const Object shell = attribute_of(item_of(variables, "get_ipython"), "__self__");
  const Object numbers = attribute_of(attribute_of(shell, "compile"), "_filename_map");
  if (numbers == nullptr || !is(numbers, kDict)) return 0;
  for_each_item(numbers, [variables](Object file, Object number) {
    if (is(file, kString) && type_of(number) == api.int_type)
      record_cell(file, static_cast<int32_t>(api.to_long(number)), variables);
    return true;
  });
  api.clear_error();
  return 0;
}

void ask(bool at_once) {
  constexpr uint64_t kGap = 50'000'000;
  Asking* asking = askings.get();
  const uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (asking == nullptr || (!at_once && now < asking->due.load(std::memory_order_relaxed)) ||
      asking->is_pending.exchange(true))
    return;
  asking->due = now + kGap;
  if (api.add_pending_call(record_cells, nullptr) != 0) asking->is_pending = false;
}

}  // namespace

void expect_cells(bool is_possible) {
  can_ask = is_possible;
  is_notebook = false;
}

bool is_file_of_cell(std::string_view file) {
  const bool is_of_kernel = file.find("/ipykernel_") != file.npos && !file.ends_with("_launcher.py");
  return is_of_kernel || file.find("ipython-input-") != file.npos;
}

void ask_for_cells_if_of_notebook(std::string_view file) {
  if (!can_ask || !is_file_of_cell(file)) return;
  ask(true);
  is_notebook = true;
}

void ask_for_cells_again() {
  if (is_notebook.load(std::memory_order_relaxed)) ask(false);
}

}  // namespace gpuleak
