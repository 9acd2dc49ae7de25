#include "runtime/process/symbol_table.h"

#include <sys/auxv.h>

namespace gpuleak {
namespace {

struct GnuTable {
  explicit GnuTable(const uint32_t* words)
      : bucket_count(words[0]),
        first_hashed(words[1]),
        filter(reinterpret_cast<const uint64_t*>(words + 4), words[2]),
        shift(words[3]),
        buckets(words + 4 + 2 * filter.size()) {}

  bool may_hold(uint32_t hash) const {
    if (bucket_count == 0 || filter.empty()) return false;
    const uint64_t word = filter[hash / 64 & (filter.size() - 1)];
    return (word >> hash % 64 & word >> (hash >> shift) % 64 & 1) != 0;
  }
  bool ends_chain(uint32_t index) const { return (buckets[bucket_count + index - first_hashed] & 1) != 0; }

  uint32_t bucket_count, first_hashed;
  std::span<const uint64_t> filter;
  uint32_t shift;
  const uint32_t* buckets;
};

}  // namespace

SymbolTable::SymbolTable(uintptr_t bias, const ElfW(Dyn) * dynamic) : bias_(bias), dynamic_(dynamic) {
  for (; dynamic != nullptr && dynamic->d_tag != DT_NULL; ++dynamic) {
    const uintptr_t value = dynamic->d_un.d_val;
    if (dynamic->d_tag == DT_SYMTAB) symbols_ = table_at<Symbol>(value);
    if (dynamic->d_tag == DT_STRTAB) names_ = table_at<char>(value);
    if (dynamic->d_tag == DT_VERSYM) versions_ = table_at<ElfW(Half)>(value);
    if (dynamic->d_tag == DT_GNU_HASH) gnu_table_ = table_at<uint32_t>(value);
    if (dynamic->d_tag == DT_HASH) old_table_ = table_at<uint32_t>(value);
  }
}

uintptr_t SymbolTable::value_of(ElfW(Sxword) tag) const {
  for (const auto* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

bool SymbolTable::defines(uint32_t index, const char* name) const {
  constexpr ElfW(Half) kOldVersion = 0x8000;
  if (symbols_[index].st_shndx == SHN_UNDEF || (versions_ != nullptr && (versions_[index] & kOldVersion) != 0))
    return false;
  const char* own = name_of(symbols_[index]);
  for (; *own == *name; ++own, ++name)
    if (*own == '\0') return true;
  return false;
}

const Symbol* SymbolTable::find(const char* name, uint32_t hash) const {
  if (gnu_table_ != nullptr) {
    const GnuTable table(gnu_table_);
    for (uint32_t index = table.may_hold(hash) ? table.buckets[hash % table.bucket_count] : 0; index != 0; ++index) {
      if (defines(index, name)) return &symbols_[index];
      if (table.ends_chain(index)) break;
    }
  } else if (old_table_ != nullptr && old_table_[0] != 0) {
    uint32_t old_hash = 0;
    for (const char* letter = name; *letter != '\0'; ++letter) {
      old_hash = (old_hash << 4) + static_cast<uint8_t>(*letter);
      old_hash = (old_hash ^ (old_hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    const uint32_t *buckets = old_table_ + 2, *chains = buckets + old_table_[0];
    for (uint32_t index = buckets[old_hash % old_table_[0]]; index != 0; index = chains[index])
      if (defines(index, name)) return &symbols_[index];
  }
  return nullptr;
}

void* SymbolTable::address_of(const Symbol* symbol) const {
  if (symbol == nullptr) return nullptr;
  void* address = reinterpret_cast<void*>(bias_ + symbol->st_value);
  if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) return address;
  return reinterpret_cast<void* (*)(uint64_t)>(address)(getauxval(AT_HWCAP));
}

std::span<const Symbol> SymbolTable::definitions() const {
  const GnuTable table(gnu_table_);
  uint32_t last = 0;
  for (const uint32_t first : std::span(table.buckets, table.bucket_count)) last = first > last ? first : last;
  while (!table.ends_chain(last)) ++last;
  return {symbols_ + table.first_hashed, symbols_ + last + 1};
}

}  // namespace gpuleak
