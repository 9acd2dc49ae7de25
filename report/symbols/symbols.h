// Resolves addresses for all of a job's traces, each file and address once.
#pragma once

#include <map>

#include "report/symbols/binary.h"

namespace gpuleak {

class Symbols {
 public:
  Symbols();

  const std::optional<std::string>& symbol_at(const TracedModule& module, uint32_t address);
  const Stack& frames_at(const TracedModule& module, uint32_t address);

  // The paths of files that were needed, and have been deleted or rebuilt since the run.
  std::vector<std::string> unusable_files() const;

 private:
  struct File {
    std::unique_ptr<Binary> binary;
    std::unordered_map<uint32_t, std::optional<std::string>> symbols;
    std::unordered_map<uint32_t, Stack> frames;
  };
  File& file(const TracedModule& module);
  static Binary& open(File& file, const TracedModule& module);

  std::map<std::pair<std::string, std::string>, File> files_;  // by path and build id
};

}  // namespace gpuleak
