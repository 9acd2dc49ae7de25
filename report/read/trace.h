// One process image's trace, read and run through the ledger.
#pragma once

#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ledger/ledger.h"

namespace gpuleak {

// The part of a run to judge, in nanoseconds since the Unix epoch.
struct Window {
  uint64_t from = 0;
  uint64_t to = std::numeric_limits<uint64_t>::max();
};

struct TracedModule {
  std::string path;
  std::string build_id;
  uint64_t id = 0;
  uint64_t written_by_unix_ns = UINT64_MAX;  // all that vouches for a file with no build id
};

struct TracedFunction {
  std::string file, name;
};

struct Note {
  NoteCode code;
  std::string subject;
};

struct TraceHead {
  std::filesystem::path path;
  std::optional<ProcessRecord> process;  // absent only from a damaged trace
  std::string host, executable;
  std::vector<std::string> command;
};

struct Trace : TraceHead {
  std::unordered_map<uint64_t, TracedModule> modules;
  std::unordered_map<uint64_t, TracedFunction> functions;
  std::unordered_map<uint64_t, std::vector<FrameRecord>> stacks;
  std::vector<Note> notes;
  std::unique_ptr<Ledger> ledger = std::make_unique<Ledger>();

  // With the parts that it shares with other stacks written out.
  std::vector<FrameRecord> frames_of(uint64_t stack) const;

  uint64_t from = 0, to = std::numeric_limits<uint64_t>::max();  // the window, in the trace's own time
  std::string damage;                                            // what is wrong with the file, if anything
  int stop_errno = 0;                                            // why the recorder gave up, if it did
};

// These throw only if the file cannot be opened or is of a newer format. Whatever precedes damage is kept.
TraceHead read_trace_head(const std::filesystem::path& path);
Trace read_trace(const std::filesystem::path& path, const Window& window);

void parse_trace(Trace& trace, Bytes file, const Window& window);

}  // namespace gpuleak
