#include "report/symbols/cells.h"

#include <algorithm>
#include <sstream>

#include "report/model/words.h"

namespace gpuleak {
namespace {

// Without their indentation, which IPython may have taken off.
std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line); lines.push_back(line)) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    line.erase(0, line.find_first_not_of(" \t"));
  }
  return lines;
}

int next_filled(const std::vector<std::string>& lines, int from) {
  while (from < std::ssize(lines) && lines[from].empty()) ++from;
  return from;
}

// The lines of `typed` before `code` begins, if that is what it became. IPython drops blank ones, and turns each magic
// into a call.
std::optional<int> offset_of(const std::string& code, const std::string& typed) {
  const std::vector<std::string> made = lines_of(code), lines = lines_of(typed);
  const int first = next_filled(lines, 0);
  const auto is_at = [&](int start) {
    return !made.empty() && start < std::ssize(lines) &&
           (made[0] == lines[start] || (made[0].find("get_ipython()") != std::string::npos &&
                                        lines[start].find_first_of("%!?") != std::string::npos));
  };
  if (is_at(first) && (!lines[first].starts_with("%%") || code.find("run_cell_magic") != code.npos)) return first;
  // As under %%capture, which runs the rest as a cell of its own.
  const int body = next_filled(lines, first + 1);
  return is_at(body) && lines[first].starts_with("%%") ? std::optional(body) : std::nullopt;
}

bool is_timed_code(const std::string& file) { return file.starts_with("<timed ") || file == "<magic-timeit>"; }

}  // namespace

Cells::Cells(const Trace& trace) : trace_(trace) {
  std::map<int, const std::string*> typed;
  for (const auto& [file, cell] : trace.cells)
    if (!cell.typed.empty()) typed[cell.number] = &cell.typed;
  for (const auto& [file, traced] : trace.cells) {
    Cell& cell = cells_[file];
    // A cell that runs inside another has its number, or the next.
    for (const int number : {traced.number, std::max(traced.number, 1) - 1}) {
      const auto offset =
          cell.name.empty() && typed.contains(number) ? offset_of(traced.code, *typed[number]) : std::nullopt;
      if (!offset) continue;
      cell = {fmt::format("{}[{}]", kCellName, number), *offset, number};
      texts_[cell.name] = *typed[number];
      if (const auto lines = lines_of(*typed[number]); lines[*offset].starts_with("%%time"))
        cell.body = next_filled(lines, *offset + 1);
    }
    if (!cell.name.empty()) continue;
    cell.name = fmt::format("{}[{:04x}]", kCellName, hash_bytes(traced.code.data(), traced.code.size()) >> 48);
    texts_[cell.name] = traced.code;
  }
}

// All timed code has one file name, so a function is looked for in the cell that calls it, and then in the latest.
const Cells::Cell* Cells::timed_cell_with(const std::string& function, const Cell* caller) const {
  const auto defines_it = [&](const Cell& cell) {
    return cell.body != 0 && texts_.at(cell.name).find("def " + function + "(") != std::string::npos;
  };
  if (caller != nullptr && defines_it(*caller)) return caller;
  const Cell* latest = nullptr;
  for (const auto& [file, cell] : cells_)
    if (defines_it(cell) && (latest == nullptr || cell.number > latest->number)) latest = &cell;
  return latest != nullptr ? latest : caller;
}

void Cells::rewrite(std::vector<FrameRecord>& frames) {
  if (cells_.empty()) return;
  const Cell* caller = nullptr;
  uint32_t callers_line = 0;
  for (auto frame = frames.rbegin(); frame != frames.rend() && frame->kind != FrameKind::native; ++frame) {
    const auto found = trace_.functions.find(frame->unit);
    if (found == trace_.functions.end() || frame->place == 0) continue;
    const auto& [file, function] = found->second;
    const Cell* cell = nullptr;
    if (const auto own = cells_.find(file); own != cells_.end()) {
      cell = &own->second;
      frame->place += cell->offset;
    } else if (is_timed_code(file) && (cell = timed_cell_with(function, caller)) != nullptr) {
      frame->place = cell->body != 0 ? frame->place + cell->body : callers_line;
    } else {
      continue;
    }
    std::tie(caller, callers_line) = std::pair(cell, frame->place);
    frame->unit = hash_bytes(cell->name.data(), cell->name.size(), frame->unit);
    functions_.try_emplace(frame->unit, TracedFunction{cell->name, function});
  }
}

const TracedFunction* Cells::function_of(uint64_t unit) const {
  for (const auto* functions : {&trace_.functions, &functions_})
    if (const auto found = functions->find(unit); found != functions->end()) return &found->second;
  return nullptr;
}

const std::string* Cells::text_of(const std::string& name) const {
  const auto found = texts_.find(name);
  return found != texts_.end() ? &found->second : nullptr;
}

}  // namespace gpuleak
