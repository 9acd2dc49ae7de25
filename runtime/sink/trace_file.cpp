#include "runtime/sink/trace_file.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>

#include "runtime/support/pages.h"

namespace gpuleak {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kFirstReservation = 4 * kPage;
constexpr uint64_t kLargestReservation = 1 << 20;

int reserve_disk(const Descriptor& file, uint64_t from, uint64_t to) {
  long result = 0;
  while ((result = syscall(SYS_fallocate, file.get(), 0, from, to - from)) != 0 && errno == EINTR) continue;
  if (result == 0) return 0;
  if (errno != EOPNOTSUPP) return errno;
  static constexpr std::array<char, kPage> kZeros{};
  while (from < to) {
    const long written = syscall(SYS_pwrite64, file.get(), kZeros.data(), std::min(kPage, to - from), from);
    if (written < 0 && errno != EINTR) return errno;
    from += std::max(written, 0L);
  }
  return 0;
}

}  // namespace

int TraceFile::create(const char* path) {
  std::snprintf(path_.data(), path_.size(), "%s", path);
  const Descriptor file(path, O_RDWR | O_CREAT | O_EXCL);
  struct stat status;
  if (!file || fstat(file.get(), &status) != 0) return errno;
  inode_ = status.st_ino;
  length_ = sizeof(FileHeader);
  if (const int error = extend(file, kFirstReservation)) {
    discard();
    return error;
  }
  const FileHeader header;
  std::memcpy(base_, &header, sizeof header);
  commit(false);
  return 0;
}

int TraceFile::extend(const Descriptor& file, uint64_t wanted) {
  uint64_t size = (std::max(wanted, reserved_ + std::min(reserved_, kLargestReservation)) + kPage - 1) / kPage * kPage;
  // Going past this limit raises SIGXFSZ, which would kill the program.
  if (rlimit limit; getrlimit(RLIMIT_FSIZE, &limit) == 0) size = std::min<uint64_t>(size, limit.rlim_cur);
  if (size < wanted) return EFBIG;
  if (const int error = reserve_disk(file, reserved_, size)) return error;
  void* base = is_open()
                   ? remap_pages(base_, reserved_, size)
                   : pages_or_null(syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  if (base == nullptr) return errno;
  if (!is_open()) madvise(base, size, MADV_DONTFORK);
  base_ = static_cast<std::byte*>(base);
  reserved_ = size;
  return 0;
}

int TraceFile::append(RecordHeader header, Bytes payload) {
  const uint64_t end = length_ + record_length(payload.size());
  if (end > reserved_) {
    const Descriptor file(path_.data(), O_RDWR | O_NOFOLLOW);
    struct stat status;
    if (!file || fstat(file.get(), &status) != 0) return errno;
    if (status.st_ino != inode_) return ESTALE;
    if (const int error = extend(file, end)) return error;
  }
  std::memcpy(base_ + length_, &header, sizeof header);
  std::memcpy(base_ + length_ + sizeof header, payload.data(), payload.size());
  length_ = end;
  commit(false);
  return 0;
}

void TraceFile::commit(bool stopped) {
  std::atomic_ref(reinterpret_cast<FileHeader*>(base_)->commit)
      .store(Commit{length_, stopped}.pack(), std::memory_order_release);
}

void TraceFile::mark_stopped(int cause) {
  if (!is_open()) return;
  reinterpret_cast<FileHeader*>(base_)->stop_errno = cause;
  commit(true);
}

int TraceFile::move_to(const char* path) {
  if (std::rename(path_.data(), path) != 0) return errno;
  std::snprintf(path_.data(), path_.size(), "%s", path);
  return 0;
}

void TraceFile::close() {
  unmap_pages(base_, reserved_);
  base_ = nullptr;
  length_ = reserved_ = 0;
}

void TraceFile::discard() {
  close();
  unlink(path_.data());
}

}  // namespace gpuleak
