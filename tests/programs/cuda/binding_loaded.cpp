// The bindings of a program that does not link the driver, and loads it RTLD_LOCAL:
//   dlsym              each symbol by its name
//   resolver           cuGetProcAddress, asking for each variant at the first version that has it
//   resolver_v2        cuGetProcAddress_v2, at the last version that has it
//   resolved_resolver  as cudart does: the resolver that the resolver gives
#include <dlfcn.h>

#include <algorithm>

#include "support.h"

namespace {

struct Variant {
  std::string_view name;
  int since;
};

constexpr Variant kVariants[] = {
#define ENTRY(name, since, symbol) {#name, since},
#define STREAM_ENTRY(name, since, symbol, per_thread_since, suffix) {#name, since},
#include "entry_points.inc"
};

int last_version_with(std::string_view name, int since) {
  int last = 13000;
  for (const Variant& variant : kVariants) {
    if (variant.name == name && variant.since > since) last = std::min(last, variant.since - 10);
  }
  return last;
}

class Binding {
 public:
  Binding(std::string_view binding, bool per_thread)
      : library_(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)),
        flags_(per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT) {
    if (library_ == nullptr) give_up("cannot load the driver", dlerror());
    if (binding == "resolver") {
      look_up(first_resolver_, "cuGetProcAddress");
    } else if (binding == "resolver_v2" || binding == "resolved_resolver") {
      look_up(second_resolver_, "cuGetProcAddress_v2");
      if (binding == "resolved_resolver") bind(second_resolver_, "cuGetProcAddress", 12000, "");
    } else if (binding != "dlsym") {
      give_up("no such binding", binding);
    }
  }

  template <typename Function>
  void look_up(Function& function, const char* symbol) const {
    function = reinterpret_cast<Function>(dlsym(library_, symbol));
    if (function == nullptr) give_up("the driver does not export", symbol);
  }

  template <typename Function>
  void bind(Function& function, const char* name, int since, const char* symbol) const {
    void* address = nullptr;
    if (first_resolver_ != nullptr) {
      ok(first_resolver_(name, &address, since, flags_));
    } else if (second_resolver_ != nullptr) {
      ok(second_resolver_(name, &address, last_version_with(name, since), flags_, nullptr));
    } else {
      look_up(address, symbol);
    }
    if (address == nullptr) give_up("the resolver does not know", name);
    function = reinterpret_cast<Function>(address);
  }

 private:
  void* library_;
  cuuint64_t flags_;
  decltype(&cuGetProcAddress) first_resolver_ = nullptr;
  decltype(&cuGetProcAddress_v2) second_resolver_ = nullptr;
};

}  // namespace

void open_driver(std::string_view binding_name, bool per_thread) {
  const Binding binding(binding_name, per_thread);
#define ENTRY(name, since, symbol) binding.bind(cu.symbol, #name, since, #symbol);
#define STREAM_ENTRY(name, since, symbol, per_thread_since, suffix) \
  binding.bind(cu.symbol, #name, per_thread ? per_thread_since : since, per_thread ? #symbol #suffix : #symbol);
#include "entry_points.inc"
  binding.look_up(cu.book, "simulated_cuda_book");
}
