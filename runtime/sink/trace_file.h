// An append-only file of records.
//
// On a local file system it is written through a shared mapping, so that the kernel keeps it however the process dies.
// Disk is reserved before a page is touched, because a store that finds no room would be a SIGBUS. Elsewhere any page
// fault could fail, so records gather in memory and are written out by sync().
#pragma once

#include <sys/types.h>

#include "runtime/format/records.h"
#include "runtime/support/system.h"

namespace gpuleak {

// Zeroed memory is a closed TraceFile. Functions that can fail return 0 or an errno.
class TraceFile {
 public:
  int create(const char* path, bool may_map);
  int append(RecordHeader header, Bytes payload);
  int sync();
  int move_to(const char* path);
  void mark_stopped(int cause);
  void close();
  void discard();

  bool is_open() const { return base_ != nullptr; }
  bool is_mapped() const { return is_mapped_; }
  uint64_t length() const { return length_; }
  uint64_t bytes_in_memory() const { return is_mapped_ ? 0 : length_; }
  Bytes records() const { return {base_ + sizeof(FileHeader), length_ - sizeof(FileHeader)}; }

 private:
  int check(const Descriptor& file) const;
  int extend(const Descriptor& file, uint64_t wanted);
  void commit(bool stopped);

  Path path_;
  ino_t inode_;
  bool is_mapped_;
  std::byte* base_;
  uint64_t length_, reserved_, synced_;
};

// A new file of zeros, mapped for good. Null if that fails.
void* map_new_file(const char* path, size_t size);

}  // namespace gpuleak
