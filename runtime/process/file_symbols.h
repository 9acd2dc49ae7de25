// The functions that a loaded library does not export. Only its file lists them, unless it was stripped.
#pragma once

#include "runtime/process/module.h"

namespace gpuleak {

class FileSymbols {
 public:
  explicit FileSymbols(const Module& module);
  FileSymbols(const FileSymbols&) = delete;
  FileSymbols& operator=(const FileSymbols&) = delete;
  ~FileSymbols();

  // Gives `visit` the mangled name and the address of each whose name starts so. Parts that the compiler split off
  // are left out.
  template <class Visit>
  void visit(std::string_view prefix, Visit visit) const {
    for (const Symbol& symbol : symbols_) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
          symbol.st_name >= names_.size() || !names_.substr(symbol.st_name).starts_with(prefix))
        continue;
      std::string_view name = names_.substr(symbol.st_name);
      name = name.substr(0, name.find('\0'));
      if (name.ends_with(".lto_priv.0")) name = name.substr(0, name.find('.'));
      if (name.find('.') == name.npos) visit(name, reinterpret_cast<void*>(bias_ + symbol.st_value));
    }
  }

 private:
  std::string_view file_, names_;
  std::span<const Symbol> symbols_;
  uintptr_t bias_;
};

}  // namespace gpuleak
