// Memory straight from the kernel. The recorder stays off the program's heap, and must survive getting none.
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

namespace gpuleak {

inline void* pages_or_null(long result) { return result == -1 ? nullptr : reinterpret_cast<void*>(result); }

inline void* map_pages(size_t size) {
  return pages_or_null(syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

inline void* remap_pages(void* pages, size_t size, size_t new_size) {
  return pages_or_null(syscall(SYS_mremap, pages, size, new_size, MREMAP_MAYMOVE));
}

inline void unmap_pages(void* pages, size_t size) {
  if (pages != nullptr) syscall(SYS_munmap, pages, size);
}

}  // namespace gpuleak
