// rmm::device_buffer, which holds the memory of cuDF's columns whichever resource it comes from. Its library calls
// these two functions as imports.
#include "interpose/pool/blocks.h"
#include "interpose/pool/diversion.h"
#include "interpose/pool/frameworks.h"

namespace gpuleak {
namespace {

constexpr Pool kPool("rmm");

// The start of the class, as its public header has it.
struct DeviceBuffer {
  void* data;
  size_t size;
};

void allocate(void (*real)(DeviceBuffer*, size_t), DeviceBuffer* buffer, size_t bytes) {
  real(buffer, bytes);
  if (buffer->size == bytes)
    kPool.acquire("device_buffer::allocate_async", reinterpret_cast<void*>(real), buffer->data, bytes);
}

void release(void (*real)(DeviceBuffer*), DeviceBuffer* buffer) {
  kPool.release(buffer->data);
  real(buffer);
}

// The name has the release in it, as a namespace.
template <auto kWrapper>
bool divert(const Module& module, std::string_view ending) {
  const SymbolTable symbols = module.symbols();
  return std::ranges::any_of(symbols.definitions(), [&](const Symbol& symbol) {
    const std::string_view name = symbols.name_of(symbol);
    if (!name.starts_with("_ZN3rmm") || !name.ends_with(ending)) return false;
    const void* wrapper = Diversion<kWrapper>::entry_for(symbols.address_of(&symbol));
    return wrapper != nullptr && replace_imports(module, name.data(), wrapper);
  });
}

}  // namespace

void attach_to_rmm(const Module& module) {
  if (divert<release>(module, "13device_buffer16deallocate_asyncEv") &&
      divert<allocate>(module, "13device_buffer14allocate_asyncEm"))
    kPool.announce();
}

}  // namespace gpuleak
