#include "writer/fold.h"

#include "ledger/ledger.h"
#include "storage/resident.h"
#include "support/page_map.h"

namespace gpuleak {
namespace {

constexpr size_t kPiece = 256 << 10;

// Stacks' definitions, held back until it is known which are used.
class Stacks {
 public:
  [[nodiscard]] bool add(uint64_t id, Bytes payload, bool must_keep) {
    if (numbers_.find(id) == 0) {
      if (!numbers_.make_room(1) || !stacks_.make_room(1) || !bytes_.make_room(payload.size())) return false;
      stacks_.push({bytes_.size(), payload.size()});
      numbers_.set(id, stacks_.size());
      bytes_.append(payload);
    }
    stacks_[numbers_.find(id) - 1].must_keep |= must_keep;
    return true;
  }

  // Stacks share their outer parts, which are stacks too.
  void mark_used(uint64_t id) {
    const uint32_t number = numbers_.find(id);
    if (number == 0 || std::exchange(stacks_[number - 1].is_used, true)) return;
    const Bytes payload = payload_of(stacks_[number - 1]);
    for (size_t at = sizeof(StackRecord); at + sizeof(FrameRecord) <= payload.size(); at += sizeof(FrameRecord))
      if (FrameRecord frame; Record{{}, payload.subspan(at)}.read(frame) && frame.kind == FrameKind::more)
        mark_used(frame.unit);
  }

  bool write(RecordWriter& writer, size_t& unused) const {
    return std::ranges::all_of(stacks_.view(), [&](const Stack& stack) {
      unused += stack.must_keep && !stack.is_used ? 1 : 0;
      return (!stack.must_keep && !stack.is_used) || writer.write(RecordType::stack, payload_of(stack));
    });
  }

 private:
  struct Stack {
    size_t offset, size;
    bool must_keep = false, is_used = false;
  };
  Bytes payload_of(const Stack& stack) const { return bytes_.view().subspan(stack.offset, stack.size); }

  PageMap<uint64_t> numbers_;
  PageVector<Stack> stacks_;
  RecordBytes bytes_;
};

}  // namespace

// What runs in the coroutine. Its functions return false once `error_` says why not.
class Fold::Run final : RecordWriter {
 public:
  explicit Run(Fold& fold) : fold_(fold) {}

  int run() {
    if (read_log() && write_checkpoint()) copy_new_records();
    return error_;
  }

 private:
  bool check(int error) { return (error_ = error_ != 0 ? error_ : error) == 0; }
  bool check_room(bool has_room) { return check(has_room ? 0 : ENOMEM); }

  bool charge(uint64_t bytes) {
    if (fold_.allowance_ == 0) fold_.coroutine_.pause();
    fold_.allowance_ -= std::min(fold_.allowance_, bytes);
    return check(fold_.is_cancelled_ ? ECANCELED : 0);
  }

  // Onto the end of `bytes`.
  bool read_piece(uint64_t offset, uint64_t end, RecordBytes& bytes) {
    const size_t wanted = std::min(kPiece, end - offset);
    if (!charge(wanted) || !check_room(bytes.make_room(wanted))) return false;
    const long size = syscall(SYS_pread64, fold_.log_->descriptor(), bytes.end(), wanted, offset);
    bytes.resize(bytes.size() + std::max(size, 0L));
    return check(size > 0 ? 0 : EBADMSG);
  }

  bool write(RecordType type, Bytes payload) override {
    return check_room(append_record(pending_, type, payload)) && (pending_.size() < kPiece || flush());
  }

  bool flush() {
    if (!charge(pending_.size()) || !check(fold_.draft.append_uncommitted(pending_.view()))) return false;
    pending_.resize(0);
    // ext4 would otherwise do all of this during the rename.
    syscall(SYS_sync_file_range, fold_.draft.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
  }

  bool read_log() {
    RecordBytes bytes;
    for (uint64_t offset = sizeof(FileHeader); offset < fold_.folded_length_;) {
      if (!read_piece(offset + bytes.size(), fold_.folded_length_, bytes)) return false;
      RecordCursor cursor(bytes.view());
      while (const auto record = cursor.next()) {
        if (!take(*record, offset)) return false;
        offset += record_length(record->payload.size());
      }
      std::copy(bytes.end() - cursor.remaining(), bytes.end(), bytes.begin());
      bytes.resize(cursor.remaining());
    }
    return true;
  }

  bool take(const Record& record, uint64_t offset) {
    const Ledger::Status status = ledger_.read(record);
    if (status != Ledger::Status::not_mine)
      return check(status == Ledger::Status::ok ? 0 : status == Ledger::Status::malformed ? EBADMSG : ENOMEM);
    if (MemoryReading reading; record.type == RecordType::resident_reading && read_stored(record.payload, reading)) {
      if (!check_room(readings_.make_room(1))) return false;
      readings_.push(reading);
      readings_.resize(thin_out({readings_.begin(), readings_.size()}));
      return true;
    }
    uint64_t id = 0;
    record.read(id);
    if (record.type == RecordType::stack)
      return check_room(stacks_.add(id, record.payload, offset >= fold_.stacks_kept_from_));
    if (copied_.find(id) != 0) return true;
    if (!check_room(copied_.make_room(1))) return false;
    copied_.set(id, 1);
    return write(record.type, record.payload);
  }

  bool write_checkpoint() {
    ledger_.retire_sites();
    if (!check(ledger_.is_over_limits() ? kTooManyObjects : 0)) return false;
    ledger_.visit_stacks([this](uint64_t id) { stacks_.mark_used(id); });
    const auto write_reading = [this](const MemoryReading& one) {
      return write(RecordType::resident_reading, bytes_of(one));
    };
    if (!std::ranges::all_of(readings_, write_reading) ||
        !check_room(stacks_.write(*this, fold_.unused_stacks) && ledger_.write_checkpoint(*this)) || !flush())
      return false;
    fold_.checkpoint_length = fold_.draft.length();
    return true;
  }

  // The log may grow during each pause, and cannot after the last.
  void copy_new_records() {
    for (uint64_t copied = fold_.folded_length_; copied < fold_.log_->length();) {
      if (!read_piece(copied, fold_.log_->length(), pending_)) return;
      copied += pending_.size();
      if (!check(fold_.draft.append_uncommitted(pending_.view()))) return;
      pending_.resize(0);
    }
  }

  Fold& fold_;
  int error_ = 0;
  Ledger ledger_;
  Stacks stacks_;
  PageMap<uint64_t> copied_;
  PageVector<MemoryReading> readings_;
  RecordBytes pending_;
};

int Fold::start(const char* path, const TraceFile& log, uint64_t stacks_kept_from) {
  if (const int failure = draft.create_draft(path)) return failure;
  draft.move_descriptor_up();
  log_ = &log;
  folded_length_ = log.length();
  stacks_kept_from_ = stacks_kept_from;
  unused_stacks = 0;
  is_cancelled_ = false;
  error = ENOMEM;  // which it stays if the coroutine is abandoned
  const auto run = [](void* self) { static_cast<Fold*>(self)->error = Run(*static_cast<Fold*>(self)).run(); };
  if (coroutine_.start(run, this)) return 0;
  draft.discard_draft(path);
  return ENOMEM;
}

void Fold::work(uint64_t bytes) {
  // The program may have closed the draft's descriptor, and used its number again.
  is_cancelled_ = is_cancelled_ || !draft.identity().is_behind(draft.descriptor());
  allowance_ = bytes;
  coroutine_.resume();
}

void Fold::cancel() {
  is_cancelled_ = true;
  while (is_running()) work(1);
}

}  // namespace gpuleak
