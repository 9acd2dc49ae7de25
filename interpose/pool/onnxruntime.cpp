// ONNX Runtime's arenas, on the host and on a device. Its libraries have no symbols, so they are found by their types.
#include "interpose/pool/blocks.h"
#include "interpose/pool/diversion.h"
#include "interpose/pool/frameworks.h"

namespace gpuleak {
namespace {

constexpr Pool kPool("onnxruntime");

// IAllocator's virtual functions from 1.23 on, after its two destructors.
enum Slot : uint8_t { kAlloc = 2, kIsStreamAware, kAllocOnStream, kFree, kReserve, kGetStats, kSlots };

void* acquired(const void* real, void* block, size_t bytes) {
  constexpr size_t kGranule = 256;
  kPool.acquire("BFCArena::Alloc", real, block, (bytes + kGranule - 1) / kGranule * kGranule);
  return block;
}

void* allocate(void* (*real)(void*, size_t), void* self, size_t bytes) {
  return acquired(reinterpret_cast<void*>(real), real(self, bytes), bytes);
}

void* allocate_on_stream(void* (*real)(void*, size_t, void*), void* self, size_t bytes, void* stream) {
  return acquired(reinterpret_cast<void*>(real), real(self, bytes, stream), bytes);
}

void release(void (*real)(void*, void*), void* self, void* block) {
  kPool.release(block);
  real(self, block);
}

}  // namespace

void attach_to_onnxruntime(const Module& module) {
  const auto plain = virtual_table(module, "N11onnxruntime12CPUAllocatorE");
  const auto arena = virtual_table(module, "N11onnxruntime8BFCArenaE");
  auto streams = virtual_table(module, "N11onnxruntime19StreamAwareBFCArenaE");
  if (streams.empty()) streams = virtual_table(module, "N11onnxruntime16StreamAwareArenaE");
  if (std::min({plain.size(), arena.size(), streams.size()}) < kSlots) return;
  // The library does not tell its version, but which class overrides what shows whether the slots are where they were.
  for (size_t slot = kAlloc; slot < kSlots; ++slot) {
    const bool is_for_streams = slot == kIsStreamAware || slot == kAllocOnStream;
    if ((arena[slot] == plain[slot]) != is_for_streams || (arena[slot] == streams[slot]) == is_for_streams) return;
  }
  const auto at = [](std::span<const uintptr_t> table, Slot slot) { return reinterpret_cast<void*>(table[slot]); };
  if (Diversion<release>::apply(module, at(arena, kFree)) && Diversion<allocate>::apply(module, at(arena, kAlloc)) &&
      Diversion<allocate>::apply(module, at(arena, kReserve)) &&
      Diversion<allocate_on_stream>::apply(module, at(streams, kAllocOnStream)))
    kPool.announce();
}

}  // namespace gpuleak
