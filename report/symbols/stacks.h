// One trace's stacks as people read them: Python and native frames interleaved, and the user's own marked.
#pragma once

#include "report/symbols/provenance.h"
#include "report/symbols/symbols.h"
#include "report/symbols/user_code.h"

namespace gpuleak {

// Where a stack is blamed.
struct Origin {
  std::optional<Culprit> culprit;
  std::string key;  // equal for stacks with the same culprit, or failing that the same innermost caller
  Provenance provenance;
};

class Stacks {
 public:
  Stacks(const Trace& trace, Symbols& symbols) : trace_(trace), symbols_(symbols), user_code_(trace.executable) {}

  // Reads debug information only for the user's own files, so it can be asked of every stack.
  const Origin& origin(uint64_t id);

  Stack frames(uint64_t id);

  std::string hooked_call(uint64_t id) const;

  // With the text of its line, unless the file has changed since the run.
  std::optional<Culprit> culprit(uint64_t id);

 private:
  Stack resolve(uint64_t id, bool with_libraries);
  Stack native_frames(const FrameRecord& record, bool with_libraries);
  Frame python_frame(const FrameRecord& record);
  bool is_users(const std::string& path, bool is_module);

  const Trace& trace_;
  Symbols& symbols_;
  UserCode user_code_;
  std::unordered_map<std::string, bool> users_paths_;
  std::unordered_map<uint64_t, Origin> origins_;
};

// The CUDA runtime call that the user wrote, if there is one, or else the hooked call.
std::optional<std::string> call_of(const Stack& stack);

}  // namespace gpuleak
