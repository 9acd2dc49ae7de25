#include "report/symbols/symbols.h"

namespace gpuleak {

// libdw would otherwise send build ids to a server, and wait for it.
Symbols::Symbols() { unsetenv("DEBUGINFOD_URLS"); }

Symbols::File& Symbols::file(const TracedModule& module) { return files_[{module.path, module.build_id}]; }

Binary& Symbols::open(File& file, const TracedModule& module) {
  if (!file.binary) file.binary = std::make_unique<Binary>(module);
  return *file.binary;
}

const std::optional<std::string>& Symbols::symbol_at(const TracedModule& module, uint32_t address) {
  File& known = file(module);
  const auto [entry, is_new] = known.symbols.try_emplace(address);
  if (is_new) entry->second = open(known, module).symbol_at(address);
  return entry->second;
}

const Stack& Symbols::frames_at(const TracedModule& module, uint32_t address) {
  File& known = file(module);
  const auto [entry, is_new] = known.frames.try_emplace(address);
  if (is_new) entry->second = open(known, module).frames_at(address);
  return entry->second;
}

std::vector<std::string> Symbols::unusable_files() const {
  std::vector<std::string> paths;
  for (const auto& [key, known] : files_)
    if (known.binary && !known.binary->is_usable() && key.first.starts_with('/')) paths.push_back(key.first);
  return paths;
}

}  // namespace gpuleak
