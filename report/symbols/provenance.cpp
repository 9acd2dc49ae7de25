#include "report/symbols/provenance.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>

#include "report/model/words.h"

namespace gpuleak {
namespace {

bool is_driver(const std::string& name) {
  constexpr std::string_view kPrefixes[] = {"libcuda", "libnvidia", "libEGL", "libGL", "libOSMesa", "libgallium"};
  return name.ends_with("_dri.so") ||
         std::ranges::any_of(kPrefixes, [&name](std::string_view prefix) { return name.starts_with(prefix); });
}

std::string package_of(const std::string& file) {
  constexpr std::string_view kFolder = "-packages/";
  const size_t at = file.find(kFolder);
  return at == file.npos ? "" : file.substr(0, file.find('/', at + kFolder.size()));
}

// By indentation: the line itself, or one that encloses it within its function, starts a loop.
bool is_in_loop(const std::string& path, int number) {
  std::ifstream file(path);
  std::vector<std::string> lines(std::clamp(number, 1, 1 << 20));
  for (std::string& line : lines)
    if (!std::getline(file, line)) return true;
  size_t depth = SIZE_MAX;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const size_t indent = line->find_first_not_of(" \t\r");
    if (indent >= depth || (*line)[indent] == '#' || (*line)[indent] == ')') continue;
    depth = indent;
    const std::string text = " " + line->substr(indent);
    if (text.find(" for ") != text.npos || text.starts_with(" while")) return true;
    if (text.starts_with(" def ")) break;
  }
  return false;
}

}  // namespace

Provenance provenance_of(const Stack& stack, size_t culprit) {
  const auto inside = std::span(stack).first(culprit);
  Provenance provenance{.known = find_known(Stack(inside.begin(), inside.end()))};
  for (const Frame& frame : inside) {
    const std::string module = base_name(frame.module.value_or("")), file = frame.file.value_or("");
    provenance.in_driver = provenance.in_driver || is_driver(module);
    provenance.in_torch = provenance.in_torch || module.starts_with("libtorch") || module.starts_with("libc10");
    provenance.through_torch_pool = provenance.through_torch_pool || module.starts_with("libc10_cuda.");
    provenance.at_import = provenance.at_import || file.starts_with("<frozen importlib");
    if (const std::string package = package_of(frame.language == Language::python ? file : frame.module.value_or(""));
        !package.empty())
      provenance.package = package;
  }
  provenance.in_interpreter = stack.size() > 1 && stack[1].language == Language::python;
  provenance.is_foreign =
      std::ranges::none_of(stack, [](const Frame& frame) { return frame.user || frame.language == Language::python; });
  return provenance;
}

std::optional<std::string> backward_function(const Stack& stack) {
  for (const Frame& frame : stack) {
    const std::string name = short_function(frame.function.value_or(""));
    if (!name.starts_with("torch::autograd::") || !name.ends_with("::apply")) continue;
    const std::string type = name.substr(0, name.rfind("::"));
    return type.substr(type.rfind(':') + 1);
  }
  return std::nullopt;
}

bool may_be_called_repeatedly(const Stack& stack) {
  bool past_user = false;
  for (const Frame& frame : stack) {
    const bool is_python = frame.language == Language::python;
    const std::string file = frame.file.value_or("");
    if (frame.user &&
        (!is_python || !std::filesystem::is_regular_file(file) || is_in_loop(file, frame.line.value_or(0))))
      return true;
    if (past_user && is_python && !frame.user && file.find("runpy") == file.npos) return true;
    past_user = past_user || frame.user;
  }
  return !past_user;
}

}  // namespace gpuleak
