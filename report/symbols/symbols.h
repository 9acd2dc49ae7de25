// Resolves addresses for all of a job's traces, each file and address once.
#pragma once

#include <map>
#include <set>

#include "report/symbols/binary.h"

namespace gpuleak {

class Symbols {
 public:
  Symbols();

  const std::optional<std::string>& symbol_at(const TracedModule& module, uint32_t address);
  const Stack& frames_at(const TracedModule& module, uint32_t address);

  void save(const std::filesystem::path& folder, uint64_t run) const;
  void fall_back_on(const std::filesystem::path& folder, uint64_t run);

  // The paths of files that were needed, and have been deleted or rebuilt since the run.
  const std::set<std::string>& unusable_files() const { return unusable_; }

 private:
  struct File {
    std::unique_ptr<Binary> binary;
    std::unordered_map<uint32_t, std::optional<std::string>> symbols;
    std::unordered_map<uint32_t, Stack> frames;
  };

  static std::string key_of(const TracedModule& module);
  template <class Value, class Resolve>
  const Value& find(const TracedModule& module, std::unordered_map<uint32_t, Value> File::*table, uint32_t address,
                    Resolve resolve);
  void read_saved();

  std::map<std::string, File> files_;
  std::unordered_map<uint64_t, File*> by_id_;
  std::set<std::string> unusable_;
  std::filesystem::path unread_;
  std::set<std::filesystem::path> read_;
};

}  // namespace gpuleak
