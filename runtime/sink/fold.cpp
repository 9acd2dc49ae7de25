#include "runtime/sink/fold.h"

#include <cerrno>

#include "ledger/ledger.h"
#include "runtime/format/stop.h"

namespace gpuleak {
namespace {

class FileWriter final : public RecordWriter {
 public:
  explicit FileWriter(TraceFile& file) : file_(file) {}

  bool write(RecordType type, Bytes payload) override {
    error_ = file_.append(RecordHeader::of(type, payload), payload);
    return error_ == 0;
  }
  int error() const { return error_ != 0 ? error_ : ENOMEM; }

 private:
  TraceFile& file_;
  int error_ = 0;
};

}  // namespace

int fold(const TraceFile& log, TraceFile& folded) {
  FileWriter writer(folded);
  Ledger ledger;
  PageMap<uint64_t> copied;
  RecordCursor cursor(log.records());
  while (const auto record = cursor.next()) {
    const Ledger::Status status = ledger.read(*record);
    if (status == Ledger::Status::ok) continue;
    if (status != Ledger::Status::not_mine) return status == Ledger::Status::malformed ? EBADMSG : ENOMEM;
    // Every definition is kept, used or not: the recorder remembers having written it.
    uint64_t id = 0;
    record->read(id);
    if (copied.find(id) != 0) continue;
    if (!copied.make_room(1) || !writer.write(record->type, record->payload)) return writer.error();
    copied.set(id, 1);
  }
  if (cursor.remaining() != 0) return EBADMSG;
  if (ledger.is_over_limits()) return kTooManyObjects;
  return ledger.write_checkpoint(writer) ? 0 : writer.error();
}

}  // namespace gpuleak
