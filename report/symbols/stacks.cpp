#include "report/symbols/stacks.h"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "report/model/words.h"

namespace gpuleak {
namespace {

bool is_python(const FrameRecord& frame) {
  return frame.kind == FrameKind::python || frame.kind == FrameKind::python_entry;
}

bool is_runtime_call(const Frame& frame) {
  const std::string name = short_function(frame.function.value_or(""));
  return !(frame.user && frame.line) && name.size() > 4 && name.starts_with("cuda") && std::isupper(name[4]) != 0 &&
         name.find(':') == name.npos;
}

// The outermost runtime call below the user's code. cudart's own frames below it have no useful names.
Stack::const_iterator find_runtime_call(const Stack& stack) {
  auto found = stack.end();
  if (stack.empty() || !stack[0].function.value_or("").starts_with("cu")) return found;
  for (auto frame = stack.begin(); frame != stack.end() && frame->language == Language::native; ++frame) {
    if (frame->user && frame->line) break;
    if (is_runtime_call(*frame)) found = frame;
  }
  return found;
}

const Frame* find_culprit(const Stack& stack) {
  // Generated code such as "<string>" says less than the file that ran it.
  const auto rank = [](const Frame& frame) {
    if (!frame.user || (!frame.function && !frame.line)) return 0;
    if (!frame.line) return frame.function == "_start" ? 0 : 1;
    return frame.file.value_or("").starts_with('<') ? 2 : 3;
  };
  const auto best = std::ranges::max_element(stack, {}, rank);
  return best != stack.end() && rank(*best) > 0 ? &*best : nullptr;
}

std::optional<std::string> source_line(const std::string& path, int number, uint64_t written_before_ns) {
  constexpr off_t kLargestSource = 16 << 20;
  constexpr size_t kLongestLine = 200;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestSource ||
      status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec > written_before_ns)
    return std::nullopt;
  std::ifstream file(path);
  std::string line;
  while (number > 0 && std::getline(file, line)) --number;
  line.erase(line.find_last_not_of(" \t\r") + 1);
  if (number != 0 || line.empty()) return std::nullopt;
  return line.substr(line.find_first_not_of(" \t\xef\xbb\xbf") % line.size(), kLongestLine);
}

}  // namespace

bool Stacks::is_users(const std::string& path, bool is_module) {
  const auto [entry, is_new] = users_paths_.try_emplace(path);
  if (is_new) entry->second = is_module ? user_code_.has_module(path) : user_code_.has_source(path);
  return entry->second;
}

Frame Stacks::python_frame(const FrameRecord& record) {
  const auto function = trace_.functions.find(record.unit);
  if (function == trace_.functions.end()) return {.language = Language::python};
  return {.function = function->second.name,
          .file = function->second.file,
          .line = record.place == 0 ? std::nullopt : std::optional<int>(record.place),
          .language = Language::python,
          .user = is_users(function->second.file, false)};
}

Stack Stacks::native_frames(const FrameRecord& record, bool with_libraries) {
  const auto found = trace_.modules.find(record.unit);
  if (found == trace_.modules.end()) return {Frame{}};
  const TracedModule& module = found->second;
  const bool users = is_users(module.path, true);
  Stack frames(1);
  // Their functions tell where Python frames go, and which workspace a tensor is.
  if (is_interpreter(module.path) || (!with_libraries && module.path.ends_with("/libtorch_cuda.so"))) {
    frames[0].function = symbols_.symbol_at(module, record.place);
  } else if (users || with_libraries) {
    frames = symbols_.frames_at(module, record.place);
  }
  for (Frame& frame : frames) {
    frame.module = module.path;
    frame.user = users && (!frame.file || is_users(*frame.file, false));
  }
  return frames;
}

// Each native call of the interpreter's loop stands for the Python frames up to the next entry frame.
Stack Stacks::resolve(uint64_t id, bool with_libraries) {
  const std::vector<FrameRecord> records = trace_.frames_of(id);
  auto python = std::ranges::find_if(records, is_python);
  const bool has_python = python != records.end();

  Stack stack;
  const auto take_python = [&](bool all) {
    for (bool done = false; python != records.end() && is_python(*python) && (all || !done); ++python) {
      stack.push_back(python_frame(*python));
      done = python->kind == FrameKind::python_entry;
    }
  };
  for (const FrameRecord& record : records) {
    if (const auto call = trace_.functions.find(record.unit);
        record.kind == FrameKind::call && call != trace_.functions.end())
      stack.push_back({.function = call->second.name, .module = call->second.file});
    if (record.kind != FrameKind::native) continue;
    const Stack frames = native_frames(record, with_libraries);
    if (has_python && frames.back().function == "_PyEval_EvalFrameDefault") {
      take_python(false);
    } else if (!has_python || !is_interpreter(frames.back().module.value_or(""))) {
      stack.insert(stack.end(), frames.begin(), frames.end());
    }
  }
  take_python(true);
  if (const auto runtime_call = find_runtime_call(stack); runtime_call != stack.end()) {
    stack.erase(stack.begin() + 1, runtime_call);
    stack[1].user = false;
  }
  return stack;
}

Stack Stacks::frames(uint64_t id) {
  Stack stack = resolve(id, true);
  for (Frame& frame : stack)
    if (frame.module) frame.module = base_name(*frame.module);
  return stack;
}

const Origin& Stacks::origin(uint64_t id) {
  const auto [entry, is_new] = origins_.try_emplace(id);
  Origin& origin = entry->second;
  if (!is_new) return origin;
  const Stack stack = resolve(id, false);
  const Frame* frame = find_culprit(stack);
  origin.provenance = provenance_of(stack, frame != nullptr ? frame - stack.data() : stack.size());
  if (frame != nullptr) origin.culprit = {frame->file, frame->line, frame->function};
  if (frame == nullptr || !frame->line) {
    const auto python = std::ranges::find(stack, Language::python, &Frame::language);
    if (python != stack.end()) frame = &*python;
  }
  if (frame != nullptr) {
    origin.key = fmt::format("{}:{}", frame->file.value_or(frame->function.value_or("")), frame->line.value_or(0));
  } else {
    const std::vector<FrameRecord> records = trace_.frames_of(id);
    constexpr size_t kFramesThatTellCallersApart = 32;
    for (const FrameRecord& record : std::span(records).first(std::min(records.size(), kFramesThatTellCallersApart)))
      origin.key += fmt::format("{:x}+{:x} ", record.unit, record.place);
  }
  return origin;
}

std::string Stacks::hooked_call(uint64_t id) const {
  const auto records = trace_.stacks.find(id);
  const auto call =
      records == trace_.stacks.end() ? trace_.functions.end() : trace_.functions.find(records->second[0].unit);
  return call == trace_.functions.end() ? "" : call->second.name;
}

std::optional<Culprit> Stacks::culprit(uint64_t id) {
  std::optional<Culprit> culprit = origin(id).culprit;
  if (culprit && culprit->file && culprit->line && trace_.process)
    culprit->source = source_line(*culprit->file, *culprit->line, trace_.process->started_unix_ns);
  return culprit;
}

std::optional<std::string> call_of(const Stack& stack) {
  if (const auto runtime_call = find_runtime_call(stack); runtime_call != stack.end())
    return short_function(runtime_call->function.value_or(""));
  return stack.empty() ? std::nullopt : stack[0].function;
}

}  // namespace gpuleak
