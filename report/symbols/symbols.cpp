#include "report/symbols/symbols.h"

namespace gpuleak {

// libdw would otherwise send build ids to a server, and wait for it.
Symbols::Symbols() { unsetenv("DEBUGINFOD_URLS"); }

template <class Value, class Resolve>
const Value& Symbols::find(const TracedModule& module, std::unordered_map<uint32_t, Value> File::*table,
                           uint32_t address, Resolve resolve) {
  File*& shortcut = by_id_[module.id];
  File& file = *(shortcut = shortcut != nullptr ? shortcut : &files_[key_of(module)]);
  auto& known = file.*table;
  if (const auto found = known.find(address); found != known.end()) return found->second;
  if (!file.binary) file.binary = std::make_unique<Binary>(module);
  if (!file.binary->is_usable()) read_saved();
  if (const auto found = known.find(address); found != known.end()) return found->second;
  if (!file.binary->is_usable() && module.path.starts_with('/')) unusable_.insert(module.path);
  return known[address] = resolve(*file.binary);
}

const std::optional<std::string>& Symbols::symbol_at(const TracedModule& module, uint32_t address) {
  return find(module, &File::symbols, address, [address](Binary& binary) { return binary.symbol_at(address); });
}

const Stack& Symbols::frames_at(const TracedModule& module, uint32_t address) {
  return find(module, &File::frames, address, [address](Binary& binary) { return binary.frames_at(address); });
}

}  // namespace gpuleak
