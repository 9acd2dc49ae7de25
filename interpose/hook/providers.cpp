#include "interpose/hook/providers.h"

#include <algorithm>

#include "interpose/hook/rows.h"

namespace gpuleak {
namespace {

bool is_named(const Module& module, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return module.file_name().starts_with(prefix); });
}

}  // namespace

bool provides(const LoadedModule& module, const char* name, const Symbol* symbol) {
  if (!is_function(symbol) || module.is_program() || module.is_ours()) return false;
  const std::string_view text(name);
  if (text.starts_with("_ZN3c10")) return true;
  // An operator new that is there from the start is everybody's. A later one is for the libraries that came with it.
  if (text.starts_with("_Z")) return module.was_loaded_at_start || is_named(module, {"libstdc++", "libc++"});
  const bool is_expected =
      is_driver_function(text)
          ? module.is_driver || is_named(module, {"libnvcuvid", "libnvidia-encode", "libnvoptix", "libX11"})
          : module.was_loaded_at_start &&
                (module.is_allocator() || is_named(module, {"libpthread", "libdl.", "libdl-"}));
  return is_expected || was_preloaded(module);
}

bool is_provided(const void* address, const char* name) {
  const auto module = listed_module_at(reinterpret_cast<uintptr_t>(address));
  return module && provides(*module, name, module->symbols().find(name));
}

// The loader would look in the global scope, and then among the user's own libraries. That matters when two private
// providers are loaded, such as OSMesa and libGL.
void* find_provided(const char* name, const Module* user) {
  void* chosen = nullptr;
  bool past_ours = false;
  any_module([&](const LoadedModule& module) {
    const bool is_eligible = past_ours && (module.was_loaded_at_start || module.is_driver);
    past_ours = past_ours || module.is_ours();
    if (!is_eligible || !provides(module, name, module.symbols().find(name))) return false;
    const bool is_certain = module.was_loaded_at_start || user == nullptr || user->needs(module);
    if (is_certain || chosen == nullptr) chosen = module.find_symbol(name);
    return is_certain;
  });
  return chosen;
}

void* find_in_any_module(const char* name) {
  void* found = nullptr;
  any_module([&](const Module& module) {
    if (!module.is_ours() && !module.is_program() && is_function(module.symbols().find(name)))
      found = module.find_symbol(name);
    return found != nullptr;
  });
  return found;
}

}  // namespace gpuleak
