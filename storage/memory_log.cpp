#include "storage/memory_log.h"

#include <algorithm>

#include "support/process_status.h"

namespace gpuleak {
namespace {

constexpr size_t kFewestReadings = 6, kMostEndedProcesses = 256;

// Followed by the readings, and then the arguments, each NUL-terminated.
struct WatchedRecord {
  int32_t pid, parent;
  uint16_t is_forked;
  uint16_t reading_size;  // 0 in format 2
  uint32_t readings;
};

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace

void MemoryLog::look(std::span<const LiveProcess> processes) {
  for (const LiveProcess& process : processes) {
    const MemoryReading reading = read_memory(process.pid, process.is_forked);
    if (reading.resident == 0) continue;
    auto known = std::ranges::find(watched_, process.pid, &WatchedProcess::pid);
    if (known == watched_.end()) known = watched_.emplace(known);
    if (known->readings.empty() || known->is_forked != process.is_forked) {
      ProcFile command;
      command.read(process.pid, "cmdline");
      *known = {process, split_texts(bytes_of_text(command.text()))};
    }
    known->readings.push_back(reading);
    known->readings.resize(thin_out(known->readings));
  }
  size_t excess = watched_.size() - std::min(watched_.size(), processes.size() + kMostEndedProcesses);
  std::erase_if(watched_, [&](const WatchedProcess& process) {
    if (std::ranges::count(processes, process.pid, &LiveProcess::pid) != 0) return false;
    return process.readings.size() < kFewestReadings || (excess > 0 && excess-- > 0);
  });
}

bool MemoryLog::save(const std::string& path) const {
  RecordBytes records;
  for (const WatchedProcess& process : watched_)
    if (!append_watched(records, process)) return false;
  TraceFile file{};
  const bool saved = file.create(path.c_str(), records.view(), Commit::State::complete) == 0;
  if (saved) file.close();
  return saved;
}

bool append_watched(RecordBytes& records, const WatchedProcess& process) {
  const auto count = static_cast<uint32_t>(process.readings.size());
  std::string payload(
      as_text(bytes_of(WatchedRecord{process.pid, process.parent, process.is_forked, sizeof(MemoryReading), count})));
  payload += as_text(std::as_bytes(std::span(process.readings)));
  for (const std::string& word : process.command) payload.append(word).push_back('\0');
  return append_record(records, RecordType::watched_process, bytes_of_text(payload));
}

bool read_watched(const Record& record, WatchedProcess& process) {
  WatchedRecord head;
  if (!record.read(head) || head.readings == 0) return false;
  const Bytes rest = record.payload.subspan(sizeof head);
  const size_t each = std::max<size_t>(head.reading_size, kShortReading), size = head.readings * each;
  if (size > rest.size()) return false;
  process = {{head.pid, head.parent, head.is_forked != 0},
             split_texts(rest.subspan(size)),
             std::vector<MemoryReading>(head.readings)};
  for (size_t index = 0; index < head.readings; ++index)
    read_stored(rest.subspan(index * each, each), process.readings[index]);
  return true;
}

std::optional<std::vector<WatchedProcess>> parse_memory_log(Bytes file) {
  if (FileHeader header; !Record{{}, file}.read(header) || header.commit != Commit{file.size()}.pack(header.version))
    return std::nullopt;
  std::vector<WatchedProcess> watched;
  RecordCursor cursor(file.subspan(sizeof(FileHeader)));
  while (const auto record = cursor.next()) {
    if (record->type == RecordType::watched_process && !read_watched(*record, watched.emplace_back()))
      return std::nullopt;
  }
  return cursor.remaining() == 0 ? std::optional(watched) : std::nullopt;
}

std::vector<std::string> split_texts(Bytes bytes) {
  std::vector<std::string> texts;
  for (std::string_view rest = as_text(bytes); !rest.empty();) {
    texts.emplace_back(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(rest.size(), texts.back().size() + 1));
  }
  return texts;
}

}  // namespace gpuleak
