#include "runtime/process/modules.h"

#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <cstring>

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start, __etext;

namespace gpuleak {
namespace {

std::atomic<uint64_t> generation;

std::atomic<size_t> modules_at_start;

// Counted at the first hooked call if that comes earlier, as it does from other libraries' constructors.
size_t count_modules_at_start() {
  size_t count = 0;
  if (modules_at_start == 0 && !any_module([&count](const Module&) { return ++count == 0; })) modules_at_start = count;
  return modules_at_start;
}
[[gnu::constructor]] void count_early() { count_modules_at_start(); }

// glibc 2.35's struct dl_find_object, spelled out so that older headers will do.
struct FoundObject {
  uint64_t flags;
  void* start;
  void* end;
  const link_map* map;
  uint64_t rest[12];
};
using FindObject = int (*)(void*, FoundObject*);

FindObject lock_free_finder() {
  static constinit std::atomic<uintptr_t> cached{1};
  if (cached.load(std::memory_order_relaxed) == 1) {
    void* found = nullptr;
    any_module([&](const Module& module) { return (found = module.find_symbol("_dl_find_object")) != nullptr; });
    cached.store(reinterpret_cast<uintptr_t>(found), std::memory_order_relaxed);
  }
  return reinterpret_cast<FindObject>(cached.load(std::memory_order_relaxed));
}

std::span<const ElfW(Phdr)> program_segments() {
  return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
}

uint32_t gnu_hash(const char* name) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  return hash;
}

}  // namespace

std::string_view Module::file_name() const {
  const char* slash = std::strrchr(path_, '/');
  return slash != nullptr ? slash + 1 : path_;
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

std::span<const ElfW(Dyn)> Module::dynamic_entries() const {
  const auto* header = segment(PT_DYNAMIC);
  if (header == nullptr) return {};
  const auto* entries = reinterpret_cast<const ElfW(Dyn)*>(bias_ + header->p_vaddr);
  size_t count = 0;
  while (entries[count].d_tag != DT_NULL) ++count;
  return {entries, count};
}

uintptr_t Module::dynamic_value(ElfW(Sxword) tag) const {
  for (const auto& entry : dynamic_entries())
    if (entry.d_tag == tag) return entry.d_un.d_val;
  return 0;
}

void* Module::find_symbol(const char* name) const {
  const auto* symbols = dynamic_table<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = dynamic_table<char>(DT_STRTAB);
  const auto* versions = dynamic_table<ElfW(Half)>(DT_VERSYM);
  if (symbols == nullptr || names == nullptr) return nullptr;
  const auto definition = [&](uint32_t index) -> void* {
    constexpr ElfW(Half) kOldVersion = 0x8000;
    const auto& symbol = symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || (versions != nullptr && (versions[index] & kOldVersion) != 0) ||
        std::strcmp(names + symbol.st_name, name) != 0)
      return nullptr;
    void* address = reinterpret_cast<void*>(bias_ + symbol.st_value);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(uint64_t)>(address)(getauxval(AT_HWCAP));
  };

  if (const auto* table = dynamic_table<uint32_t>(DT_GNU_HASH)) {
    const uint32_t bucket_count = table[0], first_hashed = table[1];
    if (bucket_count == 0) return nullptr;
    const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / 4);
    for (uint32_t index = buckets[gnu_hash(name) % bucket_count]; index != 0; ++index) {
      if (void* address = definition(index)) return address;
      if ((buckets[bucket_count + index - first_hashed] & 1) != 0) break;
    }
  } else if (const auto* old_table = dynamic_table<uint32_t>(DT_HASH)) {
    for (uint32_t index = 0; index < old_table[1]; ++index)
      if (void* address = definition(index)) return address;
  }
  return nullptr;
}

Module program_module() {
  const auto segments = program_segments();
  const auto own = std::ranges::find(segments, PT_PHDR, &ElfW(Phdr)::p_type);
  return {own == segments.end() ? 0 : getauxval(AT_PHDR) - own->p_vaddr, "", segments};
}

std::optional<Module> module_at(uintptr_t address) {
  if (const FindObject find = lock_free_finder()) {
    FoundObject found;
    if (find(reinterpret_cast<void*>(address), &found) != 0) return std::nullopt;
    if (found.map->l_prev == nullptr && found.map->l_name[0] == '\0')
      return Module(found.map->l_addr, "", program_segments());
    // patchelf moves the program headers of the libraries in wheels out of the first page.
    const auto* header = static_cast<const ElfW(Ehdr)*>(found.start);
    if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= 4096)
      return Module(found.map->l_addr, found.map->l_name,
                    {reinterpret_cast<const ElfW(Phdr)*>(header->e_ident + header->e_phoff), header->e_phnum});
  }
  std::optional<Module> result;
  any_module([&](const Module& module) {
    if (module.contains(address)) result = module;
    return result.has_value();
  });
  return result;
}

void* next_definition(const char* name) {
  bool past_ours = false;
  void* found = nullptr;
  any_module([&](const Module& module) {
    if (past_ours) found = module.find_symbol(name);
    past_ours = past_ours || module.is_ours();
    return found != nullptr;
  });
  return found;
}

bool was_loaded_at_start(const Module& module) {
  size_t index = 0;
  any_module([&](const Module& other) { return other.bias() == module.bias() || ++index == 0; });
  return index < count_modules_at_start();
}

LoadCounts load_counts() {
  LoadCounts counts;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* out) {
        *static_cast<LoadCounts*>(out) = {info->dlpi_adds, info->dlpi_subs};
        return 1;
      },
      &counts);
  return counts;
}

uint64_t address_generation() { return generation.load(std::memory_order_acquire); }
void start_address_generation() { generation.fetch_add(1, std::memory_order_acq_rel); }

}  // namespace gpuleak
