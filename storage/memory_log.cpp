#include "storage/memory_log.h"

#include <algorithm>
#include <cstdlib>

namespace gpuleak {
namespace {

constexpr size_t kMostReadings = 256, kFewestReadings = 6, kMostEndedProcesses = 256;

// Followed by the readings, and then the arguments, each NUL-terminated.
struct WatchedRecord {
  int32_t pid, parent;
  uint32_t is_forked, readings;
};

// Empty if the process is gone.
std::string read_proc(int pid, const char* name) {
  const Descriptor file(("/proc/" + std::to_string(pid) + "/" + name).c_str(), O_RDONLY);
  std::string text;
  std::array<char, 4096> piece;
  while (const size_t size = file.read(piece.data(), piece.size())) text.append(piece.data(), size);
  return text;
}

uint64_t field_bytes(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  return at == text.npos ? 0 : std::strtoull(&text[at + label.size()], nullptr, 10) * 1024;
}

MemoryReading read_memory(const LiveProcess& process) {
  const std::string status = read_proc(process.pid, "status");
  MemoryReading reading{clock_ns(CLOCK_REALTIME),
                        field_bytes(status, "\nRssAnon:") + field_bytes(status, "\nRssShmem:"),
                        field_bytes(status, "\nVmData:")};
  if (process.is_forked) reading.inherited = field_bytes(read_proc(process.pid, "smaps_rollup"), "\nShared_Dirty:");
  return reading;
}

// Keeps them evenly spread over the process's life, and always the latest.
void thin_out(std::vector<MemoryReading>& readings) {
  const uint64_t spacing = (readings.back().unix_ns - readings.front().unix_ns) / (kMostReadings / 2);
  size_t kept = 1;
  for (size_t index = 1; index < readings.size(); ++index)
    if (readings[index].unix_ns - readings[kept - 1].unix_ns >= spacing || index + 1 == readings.size())
      readings[kept++] = readings[index];
  readings.resize(kept);
}

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

}  // namespace

bool MemoryLog::look(std::span<const LiveProcess> processes) {
  bool has_changed = false;
  for (const LiveProcess& process : processes) {
    const MemoryReading reading = read_memory(process);
    if (reading.resident == 0) continue;
    auto known = std::ranges::find(watched_, process.pid, &WatchedProcess::pid);
    if (known == watched_.end()) known = watched_.emplace(known);
    if (known->readings.empty() || known->is_forked != process.is_forked)
      *known = {process, split_texts(bytes_of_text(read_proc(process.pid, "cmdline")))};
    const MemoryReading before = known->readings.empty() ? MemoryReading{} : known->readings.back();
    has_changed = has_changed || before.resident != reading.resident || before.inherited != reading.inherited;
    known->readings.push_back(reading);
    if (known->readings.size() > kMostReadings) thin_out(known->readings);
  }
  size_t excess = watched_.size() - std::min(watched_.size(), processes.size() + kMostEndedProcesses);
  std::erase_if(watched_, [&](const WatchedProcess& process) {
    if (std::ranges::count(processes, process.pid, &LiveProcess::pid) != 0) return false;
    return process.readings.size() < kFewestReadings || (excess > 0 && excess-- > 0);
  });
  return has_changed;
}

bool MemoryLog::save(const std::string& path) const {
  RecordBytes records;
  for (const WatchedProcess& process : watched_)
    if (!append_watched(records, process)) return false;
  TraceFile file{};
  if (file.create_draft(path.c_str()) != 0) return false;
  const bool saved = file.append(records.view(), Commit::State::complete) == 0 && file.publish(path.c_str()) == 0;
  saved ? file.close() : file.discard_draft(path.c_str());
  return saved;
}

bool append_watched(RecordBytes& records, const WatchedProcess& process) {
  const auto count = static_cast<uint32_t>(process.readings.size());
  std::string payload(as_text(bytes_of(WatchedRecord{process.pid, process.parent, process.is_forked, count})));
  payload += as_text(std::as_bytes(std::span(process.readings)));
  for (const std::string& word : process.command) payload.append(word).push_back('\0');
  return append_record(records, RecordType::watched_process, bytes_of_text(payload));
}

bool read_watched(const Record& record, WatchedProcess& process) {
  WatchedRecord head;
  if (!record.read(head) || head.readings == 0) return false;
  const Bytes rest = record.payload.subspan(sizeof head);
  const size_t size = head.readings * sizeof(MemoryReading);
  if (size > rest.size()) return false;
  process = {{head.pid, head.parent, head.is_forked != 0},
             split_texts(rest.subspan(size)),
             std::vector<MemoryReading>(head.readings)};
  std::memcpy(process.readings.data(), rest.data(), size);
  return true;
}

std::optional<std::vector<WatchedProcess>> parse_memory_log(Bytes file) {
  if (FileHeader header; !Record{{}, file}.read(header) || header.commit != Commit{file.size()}.pack())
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
