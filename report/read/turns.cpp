#include "report/read/turns.h"

#include "report/model/words.h"
#include "report/read/files.h"

namespace gpuleak {

std::vector<Turn> read_turns(const Trace& trace) {
  constexpr size_t kMostTurns = 200;
  const std::string file = read_if_there(trace.path);
  std::vector<Turn> turns;
  std::map<uint32_t, size_t> open;  // by thread
  RecordCursor cursor(bytes_of_text(file).subspan(std::min(file.size(), sizeof(FileHeader))));
  while (const auto record = cursor.next()) {
    Event event;
    if (record->type != RecordType::event || !record->read(event) || event.time < trace.from || event.time > trace.to)
      continue;
    if (event.op != Op::make_current && event.op != Op::thread_exit) continue;
    const double now = static_cast<double>(event.time) / 1e9;
    if (const auto held = open.extract(event.thread)) turns[held.mapped()].to_seconds = now;
    if (event.op != Op::make_current || event.handle == 0) continue;
    open[event.thread] = turns.size();
    turns.push_back({fmt::format("{:#x}", event.handle), event.thread, now,
                     static_cast<double>(trace.ledger->totals().last_time) / 1e9});
  }
  turns.erase(turns.begin(), turns.end() - static_cast<ptrdiff_t>(std::min(turns.size(), kMostTurns)));
  return turns;
}

}  // namespace gpuleak
