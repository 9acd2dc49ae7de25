// Arrow's memory pools: one class for each allocator that it was built with.
#include "interpose/pool/blocks.h"
#include "interpose/pool/diversion.h"
#include "interpose/pool/frameworks.h"
#include "runtime/process/file_symbols.h"

namespace gpuleak {
namespace {

constexpr Pool kPool("arrow");

// arrow::Status. Having a destructor is what has it returned through memory. The error is the caller's to free.
struct Status {
  void* error;
  ~Status() {}  // NOLINT(modernize-use-equals-default)
};

// Empty buffers are left out, since they all have one address.
Status allocate(Status (*real)(void*, int64_t, int64_t, uint8_t**), void* self, int64_t bytes, int64_t alignment,
                uint8_t** block) {
  const Status status = real(self, bytes, alignment, block);
  if (status.error == nullptr && bytes > 0)
    kPool.acquire("MemoryPool::Allocate", reinterpret_cast<void*>(real), *block, bytes);
  return status;
}

Status reallocate(Status (*real)(void*, int64_t, int64_t, int64_t, uint8_t**), void* self, int64_t old_bytes,
                  int64_t new_bytes, int64_t alignment, uint8_t** block) {
  if (old_bytes > 0) kPool.release(*block);
  const Status status = real(self, old_bytes, new_bytes, alignment, block);
  if (const int64_t bytes = status.error == nullptr ? new_bytes : old_bytes; bytes > 0)
    kPool.acquire("MemoryPool::Reallocate", reinterpret_cast<void*>(real), *block, bytes);
  return status;
}

void release(void (*real)(void*, uint8_t*, int64_t, int64_t), void* self, uint8_t* block, int64_t bytes,
             int64_t alignment) {
  if (bytes > 0) kPool.release(block);
  real(self, block, bytes, alignment);
}

}  // namespace

void attach_to_arrow(const Module& module) {
  if (!recording_settings().host) return;
  constexpr size_t kMostClasses = 12;
  struct Functions {
    std::string_view type;
    void *allocate, *reallocate, *release;
  };
  std::array<Functions, kMostClasses> classes{};
  const FileSymbols symbols(module);
  symbols.visit("_ZN5arrow18BaseMemoryPoolImplI", [&](std::string_view name, void* function) {
    for (const auto& [ending, member] : {std::pair{std::string_view("8AllocateEllPPh"), &Functions::allocate},
                                         {"10ReallocateElllPPh", &Functions::reallocate},
                                         {"4FreeEPhll", &Functions::release}}) {
      if (!name.ends_with(ending)) continue;
      const std::string_view type = name.substr(0, name.size() - ending.size());
      const auto row =
          std::ranges::find_if(classes, [&](const auto& one) { return one.type.empty() || one.type == type; });
      if (row == classes.end()) return;
      row->type = type;
      (*row).*member = function;
    }
  });
  for (const Functions& one : classes)
    if (one.allocate != nullptr && one.reallocate != nullptr && Diversion<release>::apply(module, one.release) &&
        Diversion<reallocate>::apply(module, one.reallocate) && Diversion<allocate>::apply(module, one.allocate))
      kPool.announce();
}

}  // namespace gpuleak
