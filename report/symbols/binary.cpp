#include "report/symbols/binary.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <algorithm>

namespace gpuleak {
namespace {

std::string demangled(std::string name) {
  name.erase(std::min(name.find_first_of(".@", 1), name.size()));  // ".cold", ".isra.0", "@@VERSION"
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr),
                                                          std::free);
  return plain ? plain.get() : name;
}

const char* text_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Word number_of(Dwarf_Die* die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return value;
}

std::optional<std::string> function_of(Dwarf_Die* die) {
  if (const char* linkage_name = text_of(die, DW_AT_linkage_name)) return demangled(linkage_name);
  if (const char* name = text_of(die, DW_AT_name)) return name;
  return std::nullopt;
}

// Outermost first. dwarf_getscopes misses functions that are described inside another one's class, as lambdas are.
bool find_inlined_calls(Dwarf_Die* parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die die;
  for (int end = dwarf_child(parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
    if (is_code && dwarf_haspc(&die, address) > 0) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(die);
      find_inlined_calls(&die, address, calls);
      return true;
    }
    const bool may_hold_code = tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                               (is_code && tag != DW_TAG_inlined_subroutine && !dwarf_hasattr(&die, DW_AT_declaration));
    if (may_hold_code && find_inlined_calls(&die, address, calls)) return true;
  }
  return false;
}

void set_place(Frame& frame, Dwarf_Die* unit, const char* file, int line) {
  if (file == nullptr || line <= 0) return;
  const char* folder = text_of(unit, DW_AT_comp_dir);
  frame.file = (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal().string();
  frame.line = line;
}

}  // namespace

Binary::Binary(const TracedModule& module) {
  static const Dwfl_Callbacks kCallbacks{.find_elf = dwfl_build_id_find_elf,
                                         .find_debuginfo = dwfl_standard_find_debuginfo,
                                         .section_address = dwfl_offline_section_address};
  struct stat status {};
  if (stat(module.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  const uint64_t written = status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec;
  if ((module.build_id.empty() && written > module.written_by_unix_ns) ||
      (session_ = dwfl_begin(&kCallbacks)) == nullptr)
    return;
  Dwfl_Module* found = dwfl_report_elf(session_, module.path.c_str(), module.path.c_str(), -1, 0, true);
  dwfl_report_end(session_, nullptr, nullptr);
  if (found == nullptr) return;
  const unsigned char* id = nullptr;
  GElf_Addr place = 0;
  const int size = std::clamp<int>(dwfl_module_build_id(found, &id, &place), 0, sizeof ModuleRecord::build_id);
  if (std::string(id, id + size) == module.build_id) module_ = found;
}

Binary::~Binary() { dwfl_end(session_); }

const Binary::Range* Binary::find(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  return after != ranges.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

// libdw's own search is linear, and PyTorch has hundreds of thousands of symbols.
const std::vector<Binary::Range>& Binary::symbols() {
  if (symbols_) return *symbols_;
  auto& ranges = symbols_.emplace();
  for (int index = 0, count = is_usable() ? dwfl_module_getsymtab(module_) : 0; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && symbol.st_size != 0 && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
      ranges.push_back({address, address + symbol.st_size, reinterpret_cast<uintptr_t>(name)});
  }
  std::ranges::stable_sort(ranges, {}, &Range::start);
  return ranges;
}

// libdw's own search needs .debug_aranges, which Clang leaves out.
const std::vector<Binary::Range>& Binary::units() {
  if (units_) return *units_;
  auto& ranges = units_.emplace();
  Dwarf_Addr bias = 0, base = 0, start = 0, end = 0;
  for (Dwarf_Die* unit = nullptr; is_usable() && (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;)
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
      if (start != 0) ranges.push_back({start + bias, end + bias, dwarf_dieoffset(unit)});
  std::ranges::sort(ranges, {}, &Range::start);
  return ranges;
}

std::optional<std::string> Binary::symbol_at(uint64_t address) {
  const Range* symbol = find(symbols(), address);
  if (symbol == nullptr) return std::nullopt;
  return demangled(reinterpret_cast<const char*>(symbol->value));
}

Stack Binary::frames_at(uint64_t address) {
  Stack frames(1);
  Dwarf_Addr bias = 0;
  Dwarf_Die unit;
  const Range* range = find(units(), address);
  if (range != nullptr && dwarf_offdie(dwfl_module_getdwarf(module_, &bias), range->value, &unit) != nullptr) {
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address - bias)) {
      int number = 0;
      dwarf_lineno(line, &number);
      set_place(frames.back(), &unit, dwarf_linesrc(line, nullptr, nullptr), number);
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    std::vector<Dwarf_Die> calls;
    find_inlined_calls(&unit, address - bias, calls);
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      frames.back().function = function_of(&*call);
      const char* file =
          files == nullptr ? nullptr : dwarf_filesrc(files, number_of(&*call, DW_AT_call_file), nullptr, nullptr);
      set_place(frames.emplace_back(), &unit, file, static_cast<int>(number_of(&*call, DW_AT_call_line)));
    }
  }
  frames.back().function = symbol_at(address);
  return frames;
}

}  // namespace gpuleak
