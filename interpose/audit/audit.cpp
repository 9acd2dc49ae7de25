#include "interpose/audit/audit.h"

#include <algorithm>

#include "interpose/cuda/cuda_call.h"
#include "runtime/support/page_vector.h"

namespace gpuleak {
namespace {

using Name = std::array<char, 128>;

std::atomic<uint64_t> audited_loads;
std::atomic<size_t> audited_modules;
std::atomic<pid_t> last_loader;

// Notes are written after the walk, since the loader's lock is held during it.
class Findings {
 public:
  void add(NoteCode code, std::string_view subject) {
    if (items_.make_room(1)) subject.copy(items_.push({code}).subject.data(), sizeof(Name) - 1);
  }
  ~Findings() {
    for (const Item& item : items_) note(item.code, item.subject.data());
  }

 private:
  struct Item {
    NoteCode code;
    Name subject;
  };
  PageVector<Item> items_;
};

bool any_reached(std::string_view prefix) {
  return std::ranges::any_of(hook_rows(), [prefix](const HookRow& row) {
    return row.reached && std::string_view(row.name).starts_with(prefix);
  });
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [name](std::string_view prefix) { return name.starts_with(prefix); });
}

// Only a library that links a driver can have been bound to it, and the others' tables can be huge.
bool links_a_driver(const Module& module) {
  const char* names = module.dynamic_table<char>(DT_STRTAB);
  return std::ranges::any_of(module.dynamic_entries(), [names](const ElfW(Dyn) & entry) {
    return entry.d_tag == DT_NEEDED && starts_with_any(names + entry.d_un.d_val, {"libcuda.so", "libEGL.so", "libGL",
                                                                                  "libOpenGL.so", "libOSMesa.so"});
  });
}

// As RTLD_DEEPBIND does. A slot that is not bound yet points into its own library, or is still empty.
bool is_bound_past_us(const Module& module, ElfW(Sxword) table, ElfW(Sxword) size) {
  const auto* symbols = module.dynamic_table<ElfW(Sym)>(DT_SYMTAB);
  const char* names = module.dynamic_table<char>(DT_STRTAB);
  const std::span relocations(module.dynamic_table<ElfW(Rela)>(table), module.dynamic_value(size) / sizeof(ElfW(Rela)));
  return std::ranges::any_of(relocations, [&](const ElfW(Rela) & relocation) {
    const size_t symbol = ELF64_R_SYM(relocation.r_info);
    if (symbol == 0 || symbols[symbol].st_shndx != SHN_UNDEF) return false;
    const HookRow* row = find_row(names + symbols[symbol].st_name);
    if (row == nullptr) return false;
    const uintptr_t target = *reinterpret_cast<const uintptr_t*>(module.bias() + relocation.r_offset);
    const auto provider = is_our_address(target) || module.contains(target) ? std::nullopt : module_at(target);
    return provider && provider->path()[0] != '\0' && word(provider->find_symbol(row->name)) == target;
  });
}

// Returns how many modules there are.
size_t audit_bindings(Findings& findings, size_t skipped) {
  size_t count = 0;
  any_module([&](const Module& module) {
    if (++count <= skipped) return false;
    // The dispatch libraries call each other, behind our hooks.
    if (links_a_driver(module) && !starts_with_any(module.file_name(), {"libGL", "libEGL", "libOpenGL", "libnvidia"}) &&
        (is_bound_past_us(module, DT_JMPREL, DT_PLTRELSZ) || is_bound_past_us(module, DT_RELA, DT_RELASZ)))
      findings.add(NoteCode::bypassed_hooks, module.file_name());
    return false;
  });
  return count;
}

// These are loaded when their API is first used, not when it is merely linked.
void audit_vendor_libraries(Findings& findings) {
  const bool saw_gl = any_reached("egl") || any_reached("glX") || any_reached("OSMesa");
  any_module([&](const Module& module) {
    const std::string_view name = module.file_name();
    if (!saw_gl && starts_with_any(name, {"libEGL_", "libGLX_"})) findings.add(NoteCode::unseen_use, name);
    if (starts_with_any(name, {"libvulkan_", "libnvidia-opencl"})) findings.add(NoteCode::untraced_api, name);
    return false;
  });
}

// dlmopen gives a library a scope of its own, without ours. glibc lists those scopes from 2.35 on.
void audit_other_namespaces(Findings& findings) {
  struct Namespace : r_debug {
    const Namespace* next;
  };
  any_module([&](const Module& program) {
    const auto* first = reinterpret_cast<const Namespace*>(program.dynamic_value(DT_DEBUG));
    for (const auto* scope = first != nullptr && first->r_version >= 2 ? first->next : nullptr; scope != nullptr;
         scope = scope->next) {
      for (const link_map* map = scope->r_map; map != nullptr; map = map->l_next) {
        const std::string_view name = Module(0, map->l_name, {}).file_name();
        if (starts_with_any(name, {"libcuda.so", "libEGL_", "libGLX_"})) findings.add(NoteCode::unseen_use, name);
      }
    }
    return true;
  });
}

void audit_cuda_driver() {
  if (find_row("cuInit")->reached) return;
  void* count_devices = nullptr;
  any_module([&](const Module& module) {
    if (module.file_name().starts_with("libcuda.so")) count_devices = module.find_symbol("cuDeviceGetCount");
    return count_devices != nullptr;
  });
  if (count_devices == nullptr) return;
  int count = 0;
  const CUresult status = reinterpret_cast<PFN_cuDeviceGetCount_v2000>(count_devices)(&count);
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_DEINITIALIZED) note(NoteCode::unseen_use, "libcuda.so");
}

void audit_modules() {
  Findings findings;
  audit_bindings(findings, 0);
  audit_vendor_libraries(findings);
  audit_other_namespaces(findings);
}

}  // namespace

void audit_new_modules() {
  if (this_thread.busy) return;
  const OwnWork own_work;
  const uint64_t loads = load_counts().loads;
  if (audited_loads.exchange(loads) == loads || !is_recording()) return;
  last_loader = getpid();
  Findings findings;
  audited_modules = audit_bindings(findings, audited_modules);
}

void audit_before_unload() {
  if (this_thread.busy) return;
  const OwnWork own_work;
  if (is_recording()) audit_modules();
  audited_modules = 0;
}

void audit_process() {
  // A forked child may have inherited the loader's lock locked. If it loaded nothing, its parent's audit covers it.
  if (was_forked() && last_loader != getpid()) return;
  audit_modules();
  audit_cuda_driver();
}

}  // namespace gpuleak
