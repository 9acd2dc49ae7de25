#include "report/read/format1.h"

#include <algorithm>
#include <map>

#include "format/checkpoint.h"
#include "report/model/json_fields.h"
#include "report/model/json_limits.h"
#include "report/model/words.h"
#include "report/read/files.h"

namespace gpuleak {
namespace {

// The records that differ, as they were. Operations and resources have kept their numbers.
struct OldEvent {
  uint64_t time, stack, context, handle, other, bytes;
  uint32_t thread, detail, work;
  Op op;
  Resource resource, other_resource;
  int8_t device;
};

struct OldSite {
  uint64_t stack;
  SiteId context_site;
  Measure measure;
  Resource resource;
  int8_t device;
  uint8_t detail;
  Level live;
  uint64_t last_request, last_context, deferred, peak_deferred, deferred_stack, started_by;
  int64_t kept;
  uint32_t threads, threads_ended, contexts;
  SiteId holder_site;
  ThreadName thread_name;
  Resource holder;
};

struct OldObject {
  ObjectKey key;
  uint64_t born, bytes, stack, current_stack;
  ThreadName name;
  SiteId site;
  uint32_t references, thread;
  uint8_t visitors;
  Resource resource;
  Flag named;
  int8_t device;
};
static_assert(sizeof(OldEvent) == 64 && sizeof(OldSite) == 128 && sizeof(OldObject) == 80);

constexpr size_t kOldTotalsSize = 136;
constexpr auto kHasSideFile = static_cast<NoteCode>(15);

// Resident memory was among the meters.
constexpr uint32_t kResident = 11, kReserved = 12, kInherited = 13;

Meter meter_of(uint32_t old) {
  using enum Meter;
  constexpr std::array kMeters = {process,
                                  device_used,
                                  device_total,
                                  graphics,
                                  before_probe,
                                  untraced,
                                  device_untraced,
                                  first_untraced,
                                  first_device_untraced,
                                  traced,
                                  stranded,
                                  none,
                                  none,
                                  none,
                                  none,
                                  heap_free,
                                  tracer};
  return old < kMeters.size() ? kMeters[old] : none;
}

Event event_of(const OldEvent& old, uint64_t sequence) {
  Event event{.sequence = sequence,
              .time = old.time,
              .stack = old.stack,
              .context = old.context,
              .handle = old.handle,
              .bytes = old.bytes,
              .thread = old.thread,
              .work = old.work,
              .op = old.op,
              .resource = old.resource,
              .related_resource = old.other_resource,
              .device = old.device};
  switch (old.op) {
    case Op::acquire:
    case Op::retain:
      if (old.resource == Resource::thread) {
        event.new_thread = old.other;
        event.is_joinable = old.detail != 0;
        break;
      }
      (old.resource == Resource::heap ? event.block_bytes : event.related) = old.other;
      if (is_known(old.resource) && is_gl_context(old.resource)) event.shares_with = std::exchange(event.context, 0);
      event.in_capture = old.detail != 0;
      break;
    case Op::release:
    case Op::release_shared:
    case Op::destroy:
    case Op::clear:
    case Op::unmap_range: event.began = sequence - static_cast<uint32_t>(sequence - old.detail); break;
    case Op::resize: std::tie(event.part, event.mipmap_bytes) = std::pair(old.detail, old.other); break;
    case Op::hold:
    case Op::detach: std::tie(event.slot, event.related) = std::pair(old.detail, old.other); break;
    case Op::make_current:
      event.related = old.other;
      event.read_surface = std::exchange(event.bytes, 0);
      break;
    case Op::thread_name:
      event.name = std::bit_cast<ThreadName>(std::array{old.other, std::exchange(event.bytes, 0)});
      break;
    case Op::meter:
      event.meter = meter_of(old.detail);
      event.is_overlapped = old.other == 0;
      break;
    case Op::probe: event.novelty = static_cast<Novelty>(old.detail); break;
    case Op::misuse: event.misuse = static_cast<Misuse>(old.detail); break;
    case Op::lookup: event.lookup = static_cast<Lookup>(old.detail); break;
    case Op::cross_check:
      event.outcome = static_cast<CrossCheck>(old.detail);
      event.count = old.other;
      break;
    default: break;
  }
  return event;
}

Site site_of(const OldSite& old) {
  Site site{.key = {old.stack, old.context_site, old.measure, old.resource, old.device},
            .live = old.live,
            .last_request = old.last_request,
            .last_context = old.last_context,
            .deferred = old.deferred,
            .peak_deferred = old.peak_deferred,
            .deferred_stack = old.deferred_stack,
            .started_by = old.started_by,
            .kept = old.kept,
            .threads = old.threads,
            .threads_ended = old.threads_ended,
            .contexts = old.contexts,
            .holder_site = old.holder_site,
            .thread_name = old.thread_name,
            .holder = old.holder == Resource::thread ? Resource::none : old.holder,
            .leaves_threads_unjoined = old.holder == Resource::thread};
  if (old.measure == Measure::held) site.key.in_capture = old.detail;
  if (old.measure == Measure::misuses) site.key.misuse = static_cast<Misuse>(old.detail);
  if (old.measure == Measure::probes) site.key.novelty = static_cast<Novelty>(old.detail);
  if (old.measure != Measure::meter) return site;
  site.key.meter = meter_of(old.detail);
  // Sites go by their place, so one that nothing reads any more stays, under a key of its own.
  if (site.key.meter == Meter::none) site.key.stack = old.detail;
  site.untraced_before_probe = std::exchange(site.kept, 0);
  if (site.key.meter == Meter::stranded) site.block_events_at_survey = std::exchange(site.last_request, 0);
  return site;
}

ObjectRecord object_of(const OldObject& old) {
  const bool is_thread = old.resource == Resource::thread;
  return {.key = old.key,
          .born = old.born,
          .bytes = old.bytes,
          .stack = old.stack,
          .current_stack = old.current_stack,
          .name = old.name,
          .site = old.site,
          .references = old.references,
          .thread_id = is_thread ? old.thread : 0,
          .newest_visitor = is_thread ? 0 : old.thread,
          .visitors = is_thread ? uint8_t{0} : old.visitors,
          .has_exited = is_thread ? old.visitors : uint8_t{0},
          .resource = old.resource,
          .named = old.named,
          .device = old.device};
}

class Migration {
 public:
  explicit Migration(RecordBytes& records) : records_(records) {}

  // Returns false if the record is too short for its type.
  bool take(const Record& record) {
    switch (record.type) {
      case RecordType::event: return convert<OldEvent>(record, [this](const OldEvent& old) { take(old); });
      case RecordType::object:
        return convert<OldObject>(record, [this](const OldObject& old) { put(RecordType::object, object_of(old)); });
      case RecordType::site:
        return convert<OldSite>(record, [this](const OldSite& old) {
          site_meters_.push_back(old.measure == Measure::meter ? old.detail : 0);
          put(RecordType::site, site_of(old));
        });
      case RecordType::checkpoint:
        return convert<std::array<std::byte, kOldTotalsSize>>(record, [this](const auto& old) {
          Totals totals;
          std::memcpy(static_cast<void*>(&totals), old.data(), old.size());
          events_ = totals.events;
          has_exited_ = totals.exited != 0;
          put(RecordType::checkpoint, totals);
        });
      case RecordType::note:
        if (NoteRecord note; !record.read(note) || note.code != kHasSideFile) break;
        return has_side_file_ = true;
      case RecordType::process: record.read(process_); break;
      case RecordType::epoch:
        return convert<std::array<uint64_t, 5>>(record, [this](const auto& old) {
          starts_.push_back(old[0]);
          put(RecordType::epoch, Epoch{old[0], {{old[1], old[2], old[3], old[4], 0, 0, 0, 0, 0, old[2]}}});
        });
      case RecordType::point:
        convert<Point>(record, [this](const Point& point) {
          if (point.site - 1 < site_meters_.size() && point.epoch < starts_.size())
            take_reading(starts_[point.epoch], site_meters_[point.site - 1], point.last_bytes);
        });
        break;
      default: break;
    }
    put_bytes(record.type, record.payload);
    return true;
  }

  // A process that was killed left its newest small allocations in a table of their own.
  std::string take_side_file(const std::string& path) {
    constexpr size_t kSlots = 256, kSlotSize = 128, kEventOffset = 16;
    if (!has_side_file_ || has_exited_) return "";
    const std::string table = read_if_there(path);
    if (table.size() != kSlots * kSlotSize) return fmt::format("{} is missing or cut short", base_name(path));
    std::vector<OldEvent> events;
    for (size_t at = 0; at < table.size(); at += kSlotSize) {
      uint64_t seal = 0;
      std::memcpy(&seal, &table[at], sizeof seal);
      if (seal == 0) continue;
      std::memcpy(&events.emplace_back(), &table[at + kEventOffset], sizeof(OldEvent));
      if (seal != (hash_bytes(&events.back(), sizeof(OldEvent)) | 0x8080))
        return fmt::format("{} is damaged", base_name(path));
    }
    std::ranges::sort(events, {}, &OldEvent::time);
    for (const OldEvent& event : events) take(event);
    return "";
  }

  void put_memory() {
    std::erase_if(readings_, [](const MemoryReading& reading) { return reading.resident == 0; });
    const WatchedProcess process{{process_.pid, process_.parent, process_.forked != 0}, {}, readings_};
    if (!readings_.empty() && !append_watched(records_, process)) throw std::bad_alloc();
  }

 private:
  template <class Old, class Use>
  static bool convert(const Record& record, Use use) {
    Old old;
    const bool is_whole = record.read(old);
    if (is_whole) use(old);
    return is_whole;
  }

  void put_bytes(RecordType type, Bytes payload) {
    if (!append_record(records_, type, payload)) throw std::bad_alloc();
  }
  void put(RecordType type, const auto& value) { put_bytes(type, bytes_of(value)); }

  void take(const OldEvent& old) {
    has_exited_ = has_exited_ || old.op == Op::exit;
    if (old.op == Op::meter) take_reading(old.time, old.detail, old.bytes);
    put_bytes(RecordType::event, PackedEvent(event_of(old, ++events_)).bytes());
  }

  // The three came together, and a checkpoint has each only where it changed.
  void take_reading(uint64_t time, uint32_t meter, uint64_t bytes) {
    constexpr uint64_t kTogether = 1'000'000;
    if (meter < kResident || meter > kInherited) return;
    const uint64_t now = process_.started_unix_ns + time;
    if (readings_.empty() || now > readings_.back().unix_ns + kTogether) {
      readings_.push_back(readings_.empty() ? MemoryReading{} : readings_.back());
      readings_.back().unix_ns = now;
    }
    MemoryReading& reading = readings_.back();
    (meter == kResident ? reading.resident : meter == kReserved ? reading.reserved : reading.inherited) = bytes;
  }

  RecordBytes& records_;
  ProcessRecord process_{};
  uint64_t events_ = 0;
  bool has_exited_ = false, has_side_file_ = false;
  std::vector<uint32_t> site_meters_;
  std::vector<uint64_t> starts_;
  std::vector<MemoryReading> readings_;
};

}  // namespace

std::string migrate_format1_records(Bytes old, const std::filesystem::path& path, RecordBytes& records) {
  Migration migration(records);
  RecordCursor cursor(old);
  while (const auto record = cursor.next())
    if (!migration.take(*record)) return "it holds a record that makes no sense";
  std::string damage = cursor.remaining() == 0 ? migration.take_side_file(path.string() + ".young")
                                               : fmt::format("it is damaged at byte {}",
                                                             sizeof(FileHeader) + old.size() - cursor.remaining());
  migration.put_memory();
  return damage;
}

std::vector<WatchedProcess> migrate_format1_memory(const std::filesystem::path& launch_record) {
  std::vector<WatchedProcess> watched;
  const std::string text = read_if_there(launch_record);
  if (json_excess(text)) return watched;
  try {
    const Json launch = Json::parse(text);
    if (!launch.contains("watched")) return watched;
    for (const Json& old : launch.at("watched")) {
      WatchedProcess process{{old.at("pid"), old.at("parent"), old.at("forked")}, old.at("command")};
      for (const auto& [time, resident, reserved, inherited] :
           old.at("readings").get<std::vector<std::array<uint64_t, 4>>>())
        process.readings.push_back({time, resident, reserved, inherited});
      if (!process.readings.empty()) watched.push_back(std::move(process));
    }
  } catch (const Json::exception&) {
    watched.clear();  // whoever reads the launch record says that it is damaged
  }
  return watched;
}

}  // namespace gpuleak
