// Turns addresses in one ELF file into functions, files and lines.
#pragma once

#include <memory>

#include "report/model/report.h"
#include "report/read/trace.h"

struct Dwfl;
struct Dwfl_Module;

namespace gpuleak {

class Binary {
 public:
  // A file that is missing, or whose build id is not the traced one, gives nothing: no line is better than a wrong one.
  explicit Binary(const TracedModule& module);
  ~Binary();

  bool is_usable() const { return module_ != nullptr; }

  std::optional<std::string> symbol_at(uint64_t address);

  // One frame for each inlined function, innermost first, and then the function itself.
  Stack frames_at(uint64_t address);

 private:
  struct Range {
    uint64_t start, end;
    uint64_t value;  // the address of a symbol's name, or the offset of a compilation unit
  };
  static const Range* find(const std::vector<Range>& ranges, uint64_t address);

  const std::vector<Range>& symbols();
  const std::vector<Range>& units();

  Dwfl* session_ = nullptr;
  Dwfl_Module* module_ = nullptr;
  std::optional<std::vector<Range>> symbols_, units_;
};

}  // namespace gpuleak
