#include "runtime/process/own_imports.h"

#include "runtime/process/module.h"

namespace gpuleak {
namespace {

SymbolTable symbols_of(const link_map* map) { return {map->l_addr, map->l_ld}; }

void bypass(const SymbolTable& replacer, const SymbolTable& libc) {
  const Module ours = our_module();
  const SymbolTable own = ours.symbols();
  own.any_reference([&](const Relocation&, const Symbol& symbol, uintptr_t* slot) {
    const Symbol* replacement = symbol.st_shndx == SHN_UNDEF ? replacer.find(own.name_of(symbol)) : nullptr;
    const Symbol* original = replacement != nullptr ? libc.find(own.name_of(symbol)) : nullptr;
    if (is_function(original) && *slot == reinterpret_cast<uintptr_t>(replacer.address_of(replacement)))
      ours.rebind(slot, reinterpret_cast<uintptr_t>(libc.address_of(original)));
    return false;
  });
}

}  // namespace

void bind_own_imports_to_libc() {
  const link_map* libc = _r_debug.r_map;
  while (libc != nullptr && symbols_of(libc).find("gnu_get_libc_version") == nullptr) libc = libc->l_next;
  // A sanitizer is linked into the program, or is a library with a malloc.
  for (const link_map* map = _r_debug.r_map; libc != nullptr && map != libc; map = map->l_next)
    if (map->l_addr != our_module().bias() && (map->l_prev == nullptr || symbols_of(map).find("malloc") != nullptr))
      bypass(symbols_of(map), symbols_of(libc));
}

}  // namespace gpuleak
