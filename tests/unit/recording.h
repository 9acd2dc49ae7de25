// Records in memory, laid out as in a trace file.
#pragma once

#include <vector>

#include "ledger/ledger.h"

namespace gpuleak {

struct Recording final : RecordWriter {
  bool write(RecordType type, Bytes payload) override {
    const RecordHeader header = RecordHeader::of(type, payload);
    const size_t start = bytes.size();
    bytes.resize(start + record_length(payload.size()));
    std::memcpy(&bytes[start], &header, sizeof header);
    std::memcpy(&bytes[start + sizeof header], payload.data(), payload.size());
    return true;
  }

  std::vector<std::byte> bytes;
};

template <class Head>
void define(RecordWriter& writer, RecordType type, const Head& head, Bytes rest) {
  std::vector<std::byte> payload(sizeof head + rest.size());
  std::memcpy(payload.data(), &head, sizeof head);
  std::memcpy(payload.data() + sizeof head, rest.data(), rest.size());
  writer.write(type, payload);
}

// The records behind a header that commits them all.
inline std::vector<std::byte> file_of(const Recording& recording) {
  const FileHeader header{.commit = Commit{sizeof(FileHeader) + recording.bytes.size()}.pack()};
  std::vector<std::byte> file(sizeof header + recording.bytes.size());
  std::memcpy(file.data(), &header, sizeof header);
  std::memcpy(file.data() + sizeof header, recording.bytes.data(), recording.bytes.size());
  return file;
}

}  // namespace gpuleak
