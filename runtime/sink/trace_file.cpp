#include "runtime/sink/trace_file.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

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

// Copy-on-write file systems are left out too: they need new room to rewrite a page, whatever was reserved.
bool is_safe_to_map(const Descriptor& file) {
  constexpr long kXfs = 0x58465342, kOverlay = 0x794c7630;
  struct statfs system;
  if (fstatfs(file.get(), &system) != 0) return false;
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == kXfs || system.f_type == TMPFS_MAGIC ||
         system.f_type == kOverlay;
}

// Going past this raises SIGXFSZ, which would kill the program.
uint64_t largest_file() {
  rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

int write_at(const Descriptor& file, Bytes bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const long written = syscall(SYS_pwrite64, file.get(), bytes.data(), bytes.size(), offset);
    if (written < 0 && errno != EINTR) return errno;
    bytes = bytes.subspan(std::max(written, 0L));
    offset += std::max(written, 0L);
  }
  return 0;
}

int reserve_disk(const Descriptor& file, uint64_t from, uint64_t to) {
  long result = 0;
  while ((result = syscall(SYS_fallocate, file.get(), 0, from, to - from)) != 0 && errno == EINTR) continue;
  if (result == 0) return 0;
  if (errno != EOPNOTSUPP) return errno;
  static constexpr std::array<std::byte, kPage> kZeros{};
  for (; from < to; from += kPage)
    if (const int error = write_at(file, Bytes(kZeros).first(std::min(kPage, to - from)), from)) return error;
  return 0;
}

void* map_file(const Descriptor& file, size_t size) {
  return pages_or_null(syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
}

}  // namespace

void* map_new_file(const char* path, size_t size) {
  const Descriptor file(path, O_RDWR | O_CREAT | O_EXCL);
  void* base = file && size <= largest_file() && reserve_disk(file, 0, size) == 0 ? map_file(file, size) : nullptr;
  if (base != nullptr) madvise(base, size, MADV_DONTFORK);
  return base;
}

int TraceFile::create(const char* path, bool may_map) {
  std::snprintf(path_.data(), path_.size(), "%s", path);
  const Descriptor file(path, O_RDWR | O_CREAT | O_EXCL);
  struct stat status;
  if (!file || fstat(file.get(), &status) != 0) return errno;
  inode_ = status.st_ino;
  is_mapped_ = may_map && is_safe_to_map(file);
  length_ = synced_ = sizeof(FileHeader);
  if (const int error = extend(file, kFirstReservation)) {
    discard();
    return error;
  }
  const FileHeader header;
  std::memcpy(base_, &header, sizeof header);
  commit(false);
  return 0;
}

// The name may have gone to another file since.
int TraceFile::check(const Descriptor& file) const {
  struct stat status;
  if (!file || fstat(file.get(), &status) != 0) return errno;
  return status.st_ino == inode_ ? 0 : ESTALE;
}

int TraceFile::extend(const Descriptor& file, uint64_t wanted) {
  const uint64_t ample = std::max(wanted, reserved_ + std::min(reserved_, kLargestReservation));
  const uint64_t size = std::min((ample + kPage - 1) / kPage * kPage, largest_file());
  if (size < wanted) return EFBIG;
  if (const int error = is_mapped_ ? reserve_disk(file, reserved_, size) : 0) return error;
  void* base = is_open() ? remap_pages(base_, reserved_, size) : is_mapped_ ? map_file(file, size) : map_pages(size);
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
    if (const int error = check(file)) return error;
    if (const int error = extend(file, end)) return error;
  }
  std::memcpy(base_ + length_, &header, sizeof header);
  std::memcpy(base_ + length_ + sizeof header, payload.data(), payload.size());
  length_ = end;
  commit(false);
  return 0;
}

// The header goes last, so that it never promises records that are not there.
int TraceFile::sync() {
  if (is_mapped_ || !is_open()) return 0;
  const Descriptor file(path_.data(), O_WRONLY | O_NOFOLLOW);
  if (const int error = check(file)) return error;
  if (length_ > largest_file()) return EFBIG;
  if (const int error = write_at(file, {base_ + synced_, length_ - synced_}, synced_)) return error;
  synced_ = length_;
  return write_at(file, {base_, sizeof(FileHeader)}, 0);
}

void TraceFile::commit(bool stopped) {
  std::atomic_ref(reinterpret_cast<FileHeader*>(base_)->commit)
      .store(Commit{length_, stopped}.pack(), std::memory_order_release);
}

void TraceFile::mark_stopped(int cause) {
  if (!is_open()) return;
  if (sync() != 0) length_ = synced_;
  reinterpret_cast<FileHeader*>(base_)->stop_errno = cause;
  commit(true);
  sync();
}

int TraceFile::move_to(const char* path) {
  if (const int error = sync()) return error;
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
