#pragma once

#include <algorithm>
#include <string_view>

#include "runtime/process/symbol_table.h"

namespace gpuleak {

std::string_view file_name_of(const char* path);

// A loaded ELF object. It is valid only while that object stays loaded.
class Module {
 public:
  constexpr Module() = default;
  Module(uintptr_t bias, const char* path, std::span<const ElfW(Phdr)> segments)
      : bias_(bias), path_(path), segments_(segments) {}

  uintptr_t bias() const { return bias_; }
  const char* path() const { return path_; }  // empty for the main program
  std::string_view file_name() const { return file_name_of(path_); }
  bool is_program() const { return path_[0] == '\0'; }
  bool is_ours() const;
  bool contains(uintptr_t address) const;
  std::pair<uintptr_t, uintptr_t> extent() const;
  std::pair<uintptr_t, uintptr_t> first_mapping() const;

  const uint8_t* unwind_index() const;
  std::span<const uint8_t> build_id() const;

  SymbolTable symbols() const;
  void* find_symbol(const char* name) const;
  bool is_allocator() const { return is_function(symbols().find("malloc")); }
  bool needs(const Module& library) const;

  // What the file gives its writable segments, where the loader has put every pointer to a function or a type.
  template <class Visit>
  void visit_data(Visit visit) const {
    for (const auto& segment : segments_)
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0)
        visit(std::span(reinterpret_cast<uintptr_t*>((bias_ + segment.p_vaddr + 7) & ~uintptr_t{7}),
                        (segment.p_filesz - std::min<size_t>(segment.p_filesz, -segment.p_vaddr & 7)) / 8));
  }

  // Where its constants have this text, with its NUL. Null if they do not.
  const char* find_text(const char* text) const;

  // Changes a word that the loader relocated, and may since have made read-only.
  void rebind(uintptr_t* slot, uintptr_t value) const;

 private:
  const ElfW(Phdr) * segment(uint32_t type) const;

  uintptr_t bias_ = 0;
  const char* path_ = nullptr;
  std::span<const ElfW(Phdr)> segments_;
};

Module program_module();
Module our_module();
bool is_our_address(uintptr_t address);

}  // namespace gpuleak
