// mappings CASE leak|fixed: takes 256 KiB of address space a step, in the named way.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>

namespace {

constexpr size_t kSteps = 100, kSize = 256 << 10;
constexpr int kWritable = PROT_READ | PROT_WRITE, kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

char* checked(void* address) {
  if (address == MAP_FAILED) std::abort();
  return static_cast<char*>(address);
}

void touch(char* address) { std::memset(address, 1, kSize); }

void regrown(size_t step, bool leaks) {
  static char* log = checked(mmap(nullptr, kSize, kWritable, kAnonymous, -1, 0));
  static size_t size = kSize;
  const size_t wanted = (leaks ? step + 1 : step % 2 + 1) * kSize;
  log = checked(mremap(log, size, wanted, MREMAP_MAYMOVE));  // regrown
  size = wanted;
  touch(log + size - kSize);
}

void committed(size_t step, bool leaks) {
  static char* reservation = checked(mmap(nullptr, 40 * kSteps * kSize, PROT_NONE, kAnonymous, -1, 0));
  char* part = reservation + step * kSize;
  touch(checked(mmap(part, kSize, kWritable, kAnonymous | MAP_FIXED, -1, 0)));  // committed
  if (!leaks) checked(mmap(part, kSize, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0));
}

void shared_file(size_t, bool leaks) {
  const int file = memfd_create("batch", 0);
  if (ftruncate(file, kSize) != 0) std::abort();
  char* batch = checked(mmap(nullptr, kSize, kWritable, MAP_SHARED, file, 0));  // shared_file
  close(file);
  touch(batch);
  if (!leaks) munmap(batch, kSize);
}

// A replay buffer that is still filling when the run ends.
void first_touch(size_t step, bool) {
  static char* buffer = checked(mmap(nullptr, 4 * kSteps * kSize, kWritable, kAnonymous, -1, 0));
  touch(buffer + step * kSize);
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string_view, void (*)(size_t, bool)> cases = {
      {"regrown", regrown}, {"committed", committed}, {"shared_file", shared_file}, {"first_touch", first_touch}};
  if (count != 3 || !cases.contains(arguments[1])) return std::fputs("usage: mappings CASE leak|fixed\n", stderr), 2;
  for (size_t step = 0; step < kSteps; ++step) {
    cases.at(arguments[1])(step, std::string_view(arguments[2]) == "leak");
    usleep(15'000);
  }
}
