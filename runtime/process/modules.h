// Reads the loader's tables directly. dlsym and dladdr would take the loader's main lock, which a thread inside dlopen
// may hold while it waits for us, and would overwrite the program's dlerror().
#pragma once

#include <link.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace gpuleak {

// A loaded ELF object. It is valid only while that object stays loaded.
class Module {
 public:
  Module(uintptr_t bias, const char* path, std::span<const ElfW(Phdr)> segments)
      : bias_(bias), path_(path), segments_(segments) {}

  uintptr_t bias() const { return bias_; }
  const char* path() const { return path_; }  // empty for the main program
  std::string_view file_name() const;
  bool contains(uintptr_t address) const;
  bool is_ours() const;
  std::pair<uintptr_t, uintptr_t> first_mapping() const;

  const uint8_t* unwind_index() const;
  std::span<const uint8_t> build_id() const;
  void* find_symbol(const char* name) const;

  std::span<const ElfW(Dyn)> dynamic_entries() const;
  uintptr_t dynamic_value(ElfW(Sxword) tag) const;

  template <class T>
  const T* dynamic_table(ElfW(Sxword) tag) const {
    const uintptr_t value = dynamic_value(tag);
    // The loader relocates these in place, except where the section is read-only.
    return reinterpret_cast<const T*>(value != 0 && value < bias_ ? value + bias_ : value);
  }

 private:
  const ElfW(Phdr) * segment(uint32_t type) const;

  uintptr_t bias_;
  const char* path_;
  std::span<const ElfW(Phdr)> segments_;
};

// Takes no lock.
Module program_module();

// Visits the modules in load order until `visit` returns true. Never call it with a lock of ours held.
template <class Visit>
bool any_module(Visit visit) {
  const auto callback = [](dl_phdr_info* info, size_t, void* context) -> int {
    return (*static_cast<Visit*>(context))(
        Module(info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}));
  };
  return dl_iterate_phdr(callback, &visit) != 0;
}

std::optional<Module> module_at(uintptr_t address);
bool is_our_address(uintptr_t address);

// The first definition after this library's, including those in libraries loaded with RTLD_LOCAL.
void* next_definition(const char* name);

// Such a module is in the global scope, and is never unloaded.
bool was_loaded_at_start(const Module& module);

struct LoadCounts {
  uint64_t loads = 0;
  uint64_t unloads = 0;
};
LoadCounts load_counts();

// Changes whenever a library has been unloaded, and so whenever what is cached by address may be wrong.
uint64_t address_generation();
void start_address_generation();

}  // namespace gpuleak
