// Generated code, with no unwind info and rubbish in its frame pointer, calls malloc. An unwinder that
// falls back on frame pointers without checking them crashes or never ends.
#include "check.h"

// void *call(size_t size, void *(*allocate)(size_t), void *frame_pointer)
#if defined(__x86_64__)
static const unsigned char code[] = {
    0x55,              // push rbp
    0x48, 0x89, 0xd5,  // mov rbp, rdx
    0xff, 0xd6,        // call rsi
    0x5d,              // pop rbp
    0xc3,              // ret
};
enum { RETURN_OFFSET = 6 };
#else
static const unsigned code[] = {
    0xa9bf7bfd,  // stp x29, x30, [sp, -16]!
    0xaa0203fd,  // mov x29, x2
    0xd63f0020,  // blr x1
    0xa8c17bfd,  // ldp x29, x30, [sp], 16
    0xd65f03c0,  // ret
};
enum { RETURN_OFFSET = 12 };
#endif

int main(void) {
  const long PAGE = sysconf(_SC_PAGESIZE);
  // The code ends right before an unreadable page, in case the unwinder inspects instructions.
  char* page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED);
  char* entry = memcpy(page + PAGE - sizeof code, code, sizeof code);
  CHECK(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0 && mprotect(page + PAGE, PAGE, PROT_NONE) == 0);
  __builtin___clear_cache(entry, entry + sizeof code);
  void* (*call)(size_t, void* (*)(size_t), void*) = (void*)entry;
  void* loop[2] = {loop, entry + RETURN_OFFSET};  // a frame that is its own parent
  void* wild[2] = {page + PAGE, entry + RETURN_OFFSET};
  void* rubbish[] = {NULL, (void*)8, (void*)0x4141414141414140, page + PAGE, loop, wild, (void*)-16};
  for (int i = 0; i < 700; i++) {
    void* p = call(BIG, malloc, rubbish[i % 7]);
    CHECK(p);
    free(p);
  }
  plant_leak();
  puts("generated code ok");
}
