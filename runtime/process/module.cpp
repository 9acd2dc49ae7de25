#include "runtime/process/module.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;
extern "C" [[gnu::visibility("hidden")]] const char __etext;

namespace gpuleak {

std::string_view file_name_of(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

const ElfW(Phdr) * Module::segment(uint32_t type) const {
  for (const auto& segment : segments_)
    if (segment.p_type == type) return &segment;
  return nullptr;
}

bool Module::contains(uintptr_t address) const {
  for (const auto& segment : segments_)
    if (segment.p_type == PT_LOAD && address - bias_ - segment.p_vaddr < segment.p_memsz) return true;
  return false;
}

bool Module::is_ours() const { return bias_ == reinterpret_cast<uintptr_t>(&__ehdr_start); }

std::pair<uintptr_t, uintptr_t> Module::first_mapping() const {
  const auto* first = segment(PT_LOAD);
  const uintptr_t page = getauxval(AT_PAGESZ), start = bias_ + first->p_vaddr;
  return {start / page * page, (start + first->p_filesz + page - 1) / page * page};
}

bool is_our_address(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(&__ehdr_start) && address < reinterpret_cast<uintptr_t>(&__etext);
}

const uint8_t* Module::unwind_index() const {
  const auto* header = segment(PT_GNU_EH_FRAME);
  return header == nullptr ? nullptr : reinterpret_cast<const uint8_t*>(bias_ + header->p_vaddr);
}

std::span<const uint8_t> Module::build_id() const {
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_NOTE || !contains(bias_ + segment.p_vaddr)) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto padded = [alignment](size_t size) { return (size + alignment - 1) / alignment * alignment; };
    const auto* notes = reinterpret_cast<const uint8_t*>(bias_ + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const size_t content = at + padded(sizeof *note + note->n_namesz);
      if (content + note->n_descsz > segment.p_memsz) break;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && std::memcmp(note + 1, "GNU", 4) == 0)
        return {notes + content, note->n_descsz};
      at = content + padded(note->n_descsz);
    }
  }
  return {};
}

std::pair<uintptr_t, uintptr_t> Module::extent() const {
  uintptr_t end = 0;
  for (const auto& segment : segments_)
    if (segment.p_type == PT_LOAD) end = segment.p_vaddr + segment.p_memsz;
  return {bias_ + segment(PT_LOAD)->p_vaddr, bias_ + end};
}

SymbolTable Module::symbols() const {
  const auto* header = segment(PT_DYNAMIC);
  return {bias_, header == nullptr ? nullptr : reinterpret_cast<const ElfW(Dyn)*>(bias_ + header->p_vaddr)};
}

void* Module::find_symbol(const char* name) const {
  const SymbolTable table = symbols();
  return table.address_of(table.find(name));
}

bool Module::needs(const Module& library) const {
  return symbols().any_needed(
      [name = library.file_name()](const char* needed) { return file_name_of(needed) == name; });
}

const char* Module::find_text(const char* text) const {
  for (const uint32_t flags : {PF_R, PF_R | PF_X})
    for (const auto& segment : segments_)
      if (segment.p_type == PT_LOAD && segment.p_flags == flags)
        if (const void* found = memmem(reinterpret_cast<const void*>(bias_ + segment.p_vaddr), segment.p_filesz, text,
                                       std::strlen(text) + 1))
          return static_cast<const char*>(found);
  return nullptr;
}

void Module::rebind(uintptr_t* slot, uintptr_t value) const {
  const uintptr_t page = getauxval(AT_PAGESZ), address = reinterpret_cast<uintptr_t>(slot);
  bool is_data = false, is_protected = false;
  for (const auto& segment : segments_) {
    const uintptr_t start = bias_ + segment.p_vaddr, end = start + segment.p_memsz;
    is_data |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && address >= start && address < end;
    is_protected |= segment.p_type == PT_GNU_RELRO && address >= start / page * page && address < end / page * page;
  }
  const auto protect = [&](int protection) { return syscall(SYS_mprotect, address / page * page, page, protection); };
  if (!is_data || (is_protected && protect(PROT_READ | PROT_WRITE) != 0)) return;
  *slot = value;
  if (is_protected) protect(PROT_READ);
}

Module program_module() {
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM));
  const auto own = std::ranges::find(segments, PT_PHDR, &ElfW(Phdr)::p_type);
  return {own == segments.end() ? 0 : getauxval(AT_PHDR) - own->p_vaddr, "", segments};
}

Module our_module() {
  const auto base = reinterpret_cast<uintptr_t>(&__ehdr_start);
  return {
      base, "libgpuleak.so", {reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff), __ehdr_start.e_phnum}};
}

}  // namespace gpuleak
