// Who this process is, and where its trace goes.
#pragma once

#include "runtime/format/records.h"
#include "runtime/process/modules.h"
#include "runtime/support/page_vector.h"
#include "runtime/support/system.h"

namespace gpuleak {

// Read once, at start-up: the program may later clear its environment or change its folder.
struct Settings {
  Path folder;
  bool folder_was_chosen;
  bool host, cupti, may_map;
  uint64_t fold_after, max_trace_size;
  uint64_t run;
  int32_t rank;
};
void read_settings(Settings& settings);

// Creates the folder and its parents. Returns 0 or an errno.
int make_folder(Path& folder);

// A name that no other process image on any host has. Returns false if it does not fit.
bool name_trace(Path& path, const Path& folder, uint64_t started_unix_ns);

[[nodiscard]] bool describe_process(PageVector<char>& payload, const ProcessRecord& record);

// These append an absolute path, NUL-terminated. The vector must have room for a Path.
void append_program_path(PageVector<char>& text);
void append_library_path(PageVector<char>& text, const Module& library);

}  // namespace gpuleak
