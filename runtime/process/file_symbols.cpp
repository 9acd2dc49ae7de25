#include "runtime/process/file_symbols.h"

#include <cstring>

#include "support/pages.h"
#include "support/system.h"

namespace gpuleak {

FileSymbols::FileSymbols(const Module& module) : bias_(module.bias()) {
  const Descriptor file(module.path(), O_RDONLY);
  const long size = file ? syscall(SYS_lseek, file.get(), 0, SEEK_END) : 0;
  const auto* base = static_cast<const char*>(
      size > 0 ? pages_or_null(syscall(SYS_mmap, nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0)) : nullptr);
  if (base == nullptr) return;
  file_ = {base, static_cast<size_t>(size)};
  // The headers and the build id show that the file is still the one that was loaded.
  const auto [start, end] = module.first_mapping();
  const size_t compared = std::min<size_t>({end - start, file_.size(), 1024});
  if (compared < sizeof(ElfW(Ehdr)) || std::memcmp(base, reinterpret_cast<const void*>(start), compared) != 0) return;

  const auto part = [this](uint64_t offset, uint64_t length) {
    return offset <= file_.size() && length <= file_.size() - offset ? file_.substr(offset, length)
                                                                     : std::string_view();
  };
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(base);
  const std::string_view table = part(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)));
  const std::span sections(reinterpret_cast<const ElfW(Shdr)*>(table.data()), table.size() / sizeof(ElfW(Shdr)));
  const auto found = std::ranges::find(sections, SHT_SYMTAB, &ElfW(Shdr)::sh_type);
  if (found == sections.end() || found->sh_link >= sections.size()) return;
  const std::string_view symbols = part(found->sh_offset, found->sh_size);
  symbols_ = {reinterpret_cast<const Symbol*>(symbols.data()), symbols.size() / sizeof(Symbol)};
  names_ = part(sections[found->sh_link].sh_offset, sections[found->sh_link].sh_size);
}

FileSymbols::~FileSymbols() { unmap_pages(const_cast<char*>(file_.data()), file_.size()); }

}  // namespace gpuleak
