#include "interpose/pool/diversion.h"

#include <cstring>

namespace gpuleak {

bool replace_pointers(const Module& module, const void* real, const void* wrapper) {
  bool found = false;
  module.visit_data([&](std::span<uintptr_t> words) {
    for (uintptr_t& word : words) {
      if (word != reinterpret_cast<uintptr_t>(real)) continue;
      module.rebind(&word, reinterpret_cast<uintptr_t>(wrapper));
      found = word == reinterpret_cast<uintptr_t>(wrapper);
    }
  });
  return found;
}

bool replace_imports(const Module& module, const char* name, const void* wrapper) {
  const SymbolTable symbols = module.symbols();
  bool found = false;
  symbols.any_reference([&](const Relocation&, const Symbol& symbol, uintptr_t* slot) {
    if (std::strcmp(symbols.name_of(symbol), name) != 0) return false;
    module.rebind(slot, reinterpret_cast<uintptr_t>(wrapper));
    found = *slot == reinterpret_cast<uintptr_t>(wrapper);
    return false;
  });
  return found;
}

// A type's description has its name in its second word. A table starts with a zero and a pointer to that description.
std::span<const uintptr_t> virtual_table(const Module& module, const char* class_name) {
  const auto name = reinterpret_cast<uintptr_t>(module.find_text(class_name));
  uintptr_t type = 0;
  std::span<const uintptr_t> table;
  if (name == 0) return table;
  module.visit_data([&](std::span<uintptr_t> words) {
    if (const auto found = std::ranges::find(words, name); found != words.end())
      type = reinterpret_cast<uintptr_t>(&*found) - sizeof type;
  });
  module.visit_data([&](std::span<uintptr_t> words) {
    const auto start = type != 0 ? std::ranges::search(words, std::array{uintptr_t{0}, type}).end() : words.end();
    const auto end = std::find_if(start, words.end(), [&](uintptr_t word) { return !module.contains(word); });
    if (start != end) table = {start, end};
  });
  return table;
}

}  // namespace gpuleak
