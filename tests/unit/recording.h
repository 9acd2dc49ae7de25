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
void define(Recording& recording, RecordType type, const Head& head, Bytes rest) {
  std::vector<std::byte> payload(sizeof head + rest.size());
  std::memcpy(payload.data(), &head, sizeof head);
  std::memcpy(payload.data() + sizeof head, rest.data(), rest.size());
  recording.write(type, payload);
}

}  // namespace gpuleak
