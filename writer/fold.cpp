#include "writer/fold.h"

#include <unordered_map>
#include <unordered_set>

#include "ledger/ledger.h"

namespace gpuleak {
namespace {

constexpr size_t kPiece = 1 << 20;

class FileWriter final : public RecordWriter {
 public:
  explicit FileWriter(TraceFile& file) : file_(file) {}

  bool write(RecordType type, Bytes payload) override {
    return append_record(pending_, type, payload) && (pending_.size() < kPiece || flush());
  }
  bool flush() {
    error_ = file_.append(pending_.view(), Commit::State::buffered);
    pending_.resize(0);
    return error_ == 0;
  }
  int error() const { return error_ != 0 ? error_ : ENOMEM; }

 private:
  TraceFile& file_;
  RecordBytes pending_;
  int error_ = 0;
};

// Stacks' definitions, held back until it is known which are used.
class Stacks {
 public:
  void add(uint64_t id, Bytes payload, bool must_keep) {
    const auto [entry, is_new] = stacks_.try_emplace(id, Stack{bytes_.size(), payload.size()});
    if (is_new) bytes_.insert(bytes_.end(), payload.begin(), payload.end());
    entry->second.must_keep |= must_keep;
  }

  // Stacks share their outer parts, which are stacks too.
  void mark_used(uint64_t id) {
    const auto entry = stacks_.find(id);
    if (entry == stacks_.end() || std::exchange(entry->second.is_used, true)) return;
    const Bytes payload = payload_of(entry->second);
    for (size_t at = sizeof(StackRecord); at + sizeof(FrameRecord) <= payload.size(); at += sizeof(FrameRecord))
      if (FrameRecord frame; Record{{}, payload.subspan(at)}.read(frame) && frame.kind == FrameKind::more)
        mark_used(frame.unit);
  }

  bool write(RecordWriter& writer, size_t& unused) const {
    return std::ranges::all_of(stacks_, [&](const auto& entry) {
      const Stack& stack = entry.second;
      unused += stack.must_keep && !stack.is_used ? 1 : 0;
      return (!stack.must_keep && !stack.is_used) || writer.write(RecordType::stack, payload_of(stack));
    });
  }

 private:
  struct Stack {
    size_t offset, size;
    bool must_keep = false, is_used = false;
  };
  Bytes payload_of(const Stack& stack) const { return Bytes(bytes_).subspan(stack.offset, stack.size); }

  std::unordered_map<uint64_t, Stack> stacks_;
  std::vector<std::byte> bytes_;
};

// Gives `visit` each record and its offset, until that returns an error.
template <class Visit>
int read_records(int log, uint64_t length, Visit visit) {
  RecordBytes bytes;
  for (uint64_t offset = sizeof(FileHeader); offset < length;) {
    if (read_piece(log, offset + bytes.size(), length, bytes) == 0) return EBADMSG;
    RecordCursor cursor(bytes.view());
    while (const auto record = cursor.next()) {
      if (const int error = visit(*record, offset)) return error;
      offset += record_length(record->payload.size());
    }
    std::copy(bytes.end() - cursor.remaining(), bytes.end(), bytes.begin());
    bytes.resize(cursor.remaining());
  }
  return 0;
}

}  // namespace

size_t read_piece(int descriptor, uint64_t offset, uint64_t end, RecordBytes& bytes) {
  const size_t wanted = std::min(kPiece, end - offset);
  const size_t size =
      bytes.make_room(wanted) ? std::max<ssize_t>(0, pread(descriptor, bytes.end(), wanted, offset)) : 0;
  bytes.resize(bytes.size() + size);
  return size;
}

Folded fold(int log, uint64_t length, uint64_t stacks_kept_from, TraceFile& folded) {
  FileWriter writer(folded);
  Ledger ledger;
  Stacks stacks;
  std::unordered_set<uint64_t> copied;
  Folded result{read_records(log, length, [&](const Record& record, uint64_t offset) {
    const Ledger::Status status = ledger.read(record);
    if (status != Ledger::Status::not_mine)
      return status == Ledger::Status::ok ? 0 : status == Ledger::Status::malformed ? EBADMSG : ENOMEM;
    uint64_t id = 0;
    record.read(id);
    if (record.type == RecordType::stack) stacks.add(id, record.payload, offset >= stacks_kept_from);
    if (record.type == RecordType::stack || !copied.insert(id).second) return 0;
    return writer.write(record.type, record.payload) ? 0 : writer.error();
  })};
  if (result.error != 0) return result;
  ledger.retire_sites();
  if (ledger.is_over_limits()) return {kTooManyObjects};
  ledger.visit_stacks([&stacks](uint64_t id) { stacks.mark_used(id); });
  if (!stacks.write(writer, result.unused_stacks) || !ledger.write_checkpoint(writer) || !writer.flush())
    return {writer.error()};
  return result;
}

}  // namespace gpuleak
