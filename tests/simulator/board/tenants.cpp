#include "tenants.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "settings.h"

namespace simulator {
namespace {

constexpr size_t kMostGpus = 64 * (1 + 64);  // each with its MIG instances
constexpr size_t kMostTenants = 64;
constexpr pid_t kBeingCleared = -1;

struct Row {
  std::atomic<pid_t> pid;
  std::atomic<size_t> bytes[kMostGpus];
};

Row unlisted_row;
std::atomic<Row*> own_row = &unlisted_row;

std::span<Row> map_rows() {
  const char* path = settings().board_file;
  if (path == nullptr) return {&unlisted_row, 1};
  const size_t size = kMostTenants * sizeof(Row);
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* start =
      ftruncate(file, size) == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  if (start == MAP_FAILED) reject("SIMULATED_CUDA_BOARD", "a file that can be written");
  close(file);
  return {static_cast<Row*>(start), kMostTenants};
}

std::span<Row> rows() {
  static const std::span<Row> mapped = map_rows();
  return mapped;
}

// A process that has ended gives its memory back at once, even before it is reaped, and then has no pages.
bool is_alive(pid_t pid) {
  char path[32];
  std::snprintf(path, sizeof path, "/proc/%d/statm", pid);
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char first_digit = '0';
  const bool has_pages = read(file, &first_digit, 1) == 1 && first_digit != '0';
  close(file);
  return has_pages;
}

template <typename Visit>
void for_each_tenant(size_t gpu, const Visit& visit) {
  for (const Row& row : rows()) {
    const pid_t pid = row.pid;
    if (pid <= 0) continue;
    const size_t bytes = row.bytes[gpu];
    if (bytes != 0 && (&row == own_row || is_alive(pid))) visit(Tenant{pid, bytes});
  }
}

}  // namespace

bool become_tenant() {
  if (own_row.load()->pid == getpid()) return true;
  for (Row& row : rows()) {
    pid_t holder = row.pid;
    // A row with this pid is from before an exec.
    const bool vacant = holder == 0 || holder == getpid() || (holder != kBeingCleared && !is_alive(holder));
    if (!vacant || !row.pid.compare_exchange_strong(holder, kBeingCleared)) continue;
    if (holder != 0) {
      for (auto& bytes : row.bytes) bytes = 0;
    }
    own_row = &row;
    row.pid = getpid();
    return true;
  }
  return false;
}

std::atomic<size_t>& own_bytes(size_t gpu) { return own_row.load()->bytes[gpu]; }

std::vector<Tenant> tenants_of(size_t gpu) {
  std::vector<Tenant> tenants;
  for_each_tenant(gpu, [&](Tenant tenant) { tenants.push_back(tenant); });
  return tenants;
}

size_t tenant_bytes(size_t gpu) {
  size_t bytes = 0;
  for_each_tenant(gpu, [&](Tenant tenant) { bytes += tenant.bytes; });
  return bytes;
}

}  // namespace simulator
