// dali::mm::async_pool_resource, DALI's pool of device memory and of pinned memory. It is a template with virtual
// bases, so its tables hold several copies of each function, and thunks for them.
#include "interpose/pool/blocks.h"
#include "interpose/pool/diversion.h"
#include "interpose/pool/frameworks.h"
#include "runtime/process/file_symbols.h"

namespace gpuleak {
namespace {

constexpr Pool kPool("dali");

// stream_view, as its public header has it.
struct Stream {
  void* handle;
};

// `Order` is Stream for the stream-ordered forms, and empty for the others. A failure leaves by an exception.
template <class... Order>
void* allocate(void* (*real)(void*, size_t, size_t, Order...), void* self, size_t bytes, size_t alignment,
               Order... order) {
  void* block = real(self, bytes, alignment, order...);
  if (bytes != 0) kPool.acquire("async_pool_resource::allocate", reinterpret_cast<void*>(real), block, bytes);
  return block;
}

template <class... Order>
void release(void (*real)(void*, void*, size_t, size_t, Order...), void* self, void* block, size_t bytes,
             size_t alignment, Order... order) {
  if (bytes != 0) kPool.release(block);
  real(self, block, bytes, alignment, order...);
}

// A function's name starts with _ZN, and a thunk's with an offset before the N, as in _ZTv0_n24_N.
bool is_thunk(std::string_view name) { return !name.starts_with("_ZN"); }

bool is_of_the_pool(std::string_view name) {
  name.remove_prefix(std::min(name.size(), name.find('N')));
  return name.starts_with("N4dali2mm19async_pool_resourceI");
}

// True if there is such a method, and every copy of it was diverted. The mangled name of stream_view's namespace
// differs between the copies, so it lies between `method` and `ending`.
template <auto kWrapper>
bool divert(const Module& module, const FileSymbols& symbols, std::string_view method, std::string_view ending) {
  bool is_found = false, is_complete = true;
  symbols.visit("_Z", [&](std::string_view name, void* function) {
    if (!is_of_the_pool(name) || name.find(method) == name.npos || !name.ends_with(ending)) return;
    is_found = true;
    const void* wrapper = Diversion<kWrapper>::entry_for(function);
    // The compiler also emits thunks that no table has.
    if (wrapper == nullptr || (!replace_pointers(module, function, wrapper) && !is_thunk(name))) is_complete = false;
  });
  return is_found && is_complete;
}

}  // namespace

void attach_to_dali(const Module& module) {
  const FileSymbols symbols(module);
  constexpr std::string_view kStream = "11stream_viewE";
  if (divert<release<>>(module, symbols, "13do_deallocateE", "EPvmm") &&
      divert<release<Stream>>(module, symbols, "19do_deallocate_asyncEPvmmN", kStream) &&
      divert<allocate<>>(module, symbols, "11do_allocateE", "Emm") &&
      divert<allocate<Stream>>(module, symbols, "17do_allocate_asyncEmmN", kStream))
    kPool.announce();
}

}  // namespace gpuleak
