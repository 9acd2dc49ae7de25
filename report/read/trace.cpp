#include "report/read/trace.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "report/model/words.h"
#include "report/read/files.h"
#include "runtime/format/young.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path) {
    const Descriptor file(path.c_str(), O_RDONLY | O_NONBLOCK);
    struct stat status {};
    // A running writer reserves room before it commits, so the size is taken after the header is.
    if (file) header_size_ = file.read(reinterpret_cast<char*>(&header_), sizeof header_);
    if (!file || fstat(file.get(), &status) != 0 ||
        (status.st_size != 0 &&
         (base_ = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0)) == MAP_FAILED))
      throw UserError("cannot read {}: {}", path.string(), std::strerror(errno));
    size_ = status.st_size;
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { unmap_pages(base_, size_); }

  Bytes header() const { return bytes_of(header_).first(header_size_); }
  Bytes contents() const { return {static_cast<const std::byte*>(base_), size_}; }

 private:
  FileHeader header_;
  size_t header_size_ = 0;
  void* base_ = nullptr;
  size_t size_ = 0;
};

std::vector<std::string> texts_after(const Record& record, size_t offset, size_t at_least) {
  std::vector<std::string> texts;
  std::string_view rest(reinterpret_cast<const char*>(record.payload.data()) + offset, record.payload.size() - offset);
  while (!rest.empty()) {
    texts.emplace_back(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(std::min(rest.size(), texts.back().size() + 1));
  }
  texts.resize(std::max(texts.size(), at_least));
  return texts;
}

bool read_process(TraceHead& head, const Record& record) {
  ProcessRecord process;
  if (record.type != RecordType::process || !record.read(process)) return false;
  const auto texts = texts_after(record, sizeof process, 2);
  head.process = process;
  head.host = texts[0];
  head.executable = texts[1];
  head.command.assign(texts.begin() + 2, texts.end());
  return true;
}

// A record of a type from a later release is skipped.
bool read_definition(Trace& trace, const Record& record) {
  uint64_t id = 0;
  switch (record.type) {
    case RecordType::module: {
      ModuleRecord module;
      if (!record.read(module) || module.build_id_size > module.build_id.size()) return false;
      trace.modules[module.id] = {texts_after(record, sizeof module, 1)[0],
                                  {module.build_id.begin(), module.build_id.begin() + module.build_id_size},
                                  module.id};
      return true;
    }
    case RecordType::function: {
      if (!record.read(id)) return false;
      const auto texts = texts_after(record, sizeof id, 2);
      trace.functions[id] = {texts[0], texts[1]};
      return true;
    }
    case RecordType::stack: {
      if (!record.read(id) || record.payload.size() < sizeof id + sizeof(FrameRecord)) return false;
      auto& frames = trace.stacks[id];
      frames.resize((record.payload.size() - sizeof id) / sizeof(FrameRecord));
      std::memcpy(frames.data(), record.payload.data() + sizeof id, frames.size() * sizeof(FrameRecord));
      return true;
    }
    case RecordType::note: {
      NoteRecord note;
      if (!record.read(note)) return false;
      trace.notes.push_back({note.code, texts_after(record, sizeof note, 1)[0]});
      return true;
    }
    default: return true;
  }
}

// Returns what is wrong, if anything.
std::string read_records(Trace& trace, Bytes records, const Window& window) {
  RecordCursor cursor(records);
  if (const auto first = cursor.next(); !first || !read_process(trace, *first)) return "its beginning is damaged";
  const uint64_t started = trace.process->started_unix_ns;
  trace.from = window.from - std::min(window.from, started);
  trace.to = window.to - std::min(window.to, started);

  Ledger& ledger = *trace.ledger;
  bool in_window = trace.from == 0;
  while (const auto record = cursor.next()) {
    if (Event event; record->type == RecordType::event && record->read(event)) {
      if (event.time > trace.to) continue;
      // Starting the history afresh gives the window all of its resolution. A checkpoint can only be sliced.
      if (!in_window && event.time >= trace.from) {
        in_window = true;
        if (ledger.totals().last_time <= trace.from && !ledger.restart_history(trace.from)) throw std::bad_alloc();
      }
    }
    const Ledger::Status status = ledger.read(*record);
    if (status == Ledger::Status::out_of_memory) throw std::bad_alloc();
    if (status == Ledger::Status::malformed || (status == Ledger::Status::not_mine && !read_definition(trace, *record)))
      return "it holds a record that makes no sense";
  }
  for (auto& [id, module] : trace.modules) module.written_by_unix_ns = started + ledger.totals().last_time;
  if (cursor.remaining() == 0) return "";
  return fmt::format("it is damaged at byte {}", sizeof(FileHeader) + records.size() - cursor.remaining());
}

// The judge adds these figures up as doubles and turns them back, which is safe only well short of 2^64.
void refuse_if_absurd(Trace& trace) {
  constexpr uint64_t kLatest = uint64_t{1} << 60, kLargest = uint64_t{1} << 50;  // 36 years, and 1 PiB
  const History& history = trace.ledger->history();
  const Totals& totals = trace.ledger->totals();
  uint64_t latest = std::max({totals.last_time, totals.last_tick_time, totals.last_host_tick_time}), largest = 0;
  for (const Epoch& epoch : history.epochs()) {
    latest = std::max(latest, epoch.start);
    largest = std::max({largest, epoch.ticks, epoch.work, epoch.steps, epoch.host_ticks});
  }
  for (const Site& site : history.sites()) largest = std::max({largest, site.live.objects, site.live.bytes});
  for (const Point& point : history.points()) {
    largest = std::max({largest, point.low_bytes, point.high_bytes, point.last_bytes});
    // A request that failed can be of any size.
    if (history.sites()[point.site - 1].key.measure == Measure::held)
      largest = std::max(largest, point.largest_request);
  }
  if (latest <= kLatest && largest <= kLargest) return;
  trace.ledger = std::make_unique<Ledger>();
  trace.damage = "it claims an absurd size or time";
}

void parse(Trace& trace, Bytes header_bytes, Bytes file, const Window& window) {
  FileHeader header;
  if (!Record{{}, header_bytes}.read(header) || file.size() < sizeof header || header.magic != kMagic) {
    trace.damage = "it does not begin as a trace does";
    return;
  }
  if (header.version != kFormatVersion)
    throw UserError("{} has trace format {}, and this gpuleak reads format {}: it is damaged, or needs a newer gpuleak",
                    trace.path.string(), header.version, kFormatVersion);
  const auto commit = Commit::unpack(header.commit);
  const bool plausible = commit && commit->length >= sizeof header;
  const size_t length = plausible ? std::min<uint64_t>(commit->length, file.size()) : file.size();
  trace.damage = read_records(trace, file.subspan(sizeof header, length - sizeof header), window);
  if (!plausible) {
    trace.damage = "its header is damaged";
  } else if (length < commit->length) {
    trace.damage = fmt::format("it is cut short, to {} of {} bytes", length, commit->length);
  } else if (commit->stopped) {
    trace.stop_errno = header.stop_errno != 0 ? header.stop_errno : EIO;
  }
}

// It is read after the log, so an object that a running process moves there meanwhile is missed once, never doubled.
std::string read_young_objects(Trace& trace) {
  const std::string path = trace.path.string() + std::string(kYoungSuffix), contents = read_if_there(path);
  if (contents.size() != sizeof(YoungTable)) return fmt::format("{} is missing or cut short", base_name(path));
  const std::string later = read_if_there(path);
  std::vector<Event> events;
  for (size_t at = 0; at < contents.size(); at += sizeof(YoungSlot)) {
    YoungSlot slot;
    std::memcpy(&slot, &contents[at], sizeof slot);
    const bool is_changing = later.compare(std::min(at, later.size()), sizeof slot, contents, at, sizeof slot) != 0;
    if (slot.state == YoungSlot::kEmpty || is_changing) continue;
    if (slot.state != YoungSlot::seal(slot.event)) return fmt::format("{} is damaged", base_name(path));
    if (slot.event.time <= trace.to) events.push_back(slot.event);
  }
  std::ranges::sort(events, {}, &Event::time);
  for (const Event& event : events)
    if (trace.ledger->apply(event) != Ledger::Status::ok) return fmt::format("{} is damaged", base_name(path));
  return "";
}

}  // namespace

std::vector<FrameRecord> Trace::frames_of(uint64_t stack) const {
  constexpr size_t kMostSteps = 1024;  // a damaged trace could refer in a circle
  std::vector<FrameRecord> frames, pending{{stack, 0, FrameKind::more}};
  for (size_t step = 0; !pending.empty() && step < kMostSteps; ++step) {
    const FrameRecord frame = pending.back();
    pending.pop_back();
    if (frame.kind != FrameKind::more) {
      frames.push_back(frame);
    } else if (const auto part = stacks.find(frame.unit);
               part != stacks.end() && pending.size() + part->second.size() <= kMostSteps) {
      pending.insert(pending.end(), part->second.rbegin(), part->second.rend());
    }
  }
  return frames;
}

TraceHead read_trace_head(const std::filesystem::path& path) {
  TraceHead head{path};
  const MappedFile file(path);
  if (file.contents().size() < sizeof(FileHeader)) return head;
  if (const auto first = RecordCursor(file.contents().subspan(sizeof(FileHeader))).next()) read_process(head, *first);
  return head;
}

Trace read_trace(const std::filesystem::path& path, const Window& window) {
  Trace trace;
  trace.path = path;
  const MappedFile file(path);
  parse(trace, file.header(), file.contents(), window);
  const bool has_young = std::ranges::count(trace.notes, NoteCode::young_table, &Note::code) != 0;
  if (has_young && trace.damage.empty() && trace.ledger->totals().exited == 0) trace.damage = read_young_objects(trace);
  refuse_if_absurd(trace);
  return trace;
}

void parse_trace(Trace& trace, Bytes file, const Window& window) {
  parse(trace, file, file, window);
  refuse_if_absurd(trace);
}

}  // namespace gpuleak
