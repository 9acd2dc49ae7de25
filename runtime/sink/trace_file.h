// An append-only file of records, written through a shared mapping so that the kernel keeps them however the process
// dies. Disk is reserved before a page is touched, because a store that finds no room would be a SIGBUS.
#pragma once

#include <sys/types.h>

#include "runtime/format/records.h"
#include "runtime/support/system.h"

namespace gpuleak {

// Zeroed memory is a closed TraceFile. Functions that can fail return 0 or an errno.
class TraceFile {
 public:
  int create(const char* path);
  int append(RecordHeader header, Bytes payload);
  int move_to(const char* path);
  void mark_stopped(int cause);
  void close();
  void discard();

  bool is_open() const { return base_ != nullptr; }
  uint64_t length() const { return length_; }
  Bytes records() const { return {base_ + sizeof(FileHeader), length_ - sizeof(FileHeader)}; }

 private:
  int extend(const Descriptor& file, uint64_t wanted);
  void commit(bool stopped);

  Path path_;
  ino_t inode_;
  std::byte* base_;
  uint64_t length_;
  uint64_t reserved_;
};

}  // namespace gpuleak
