// Turns the frames of a notebook's code into places in its cells, as the user typed them.
#pragma once

#include "report/read/trace.h"

namespace gpuleak {

class Cells {
 public:
  explicit Cells(const Trace& trace);

  // Gives such frames the cell's own line, and a function that only function_of() knows.
  void rewrite(std::vector<FrameRecord>& frames);
  const TracedFunction* function_of(uint64_t unit) const;

  // Null unless that is a cell's name.
  const std::string* text_of(const std::string& name) const;

 private:
  struct Cell {
    std::string name;  // "Cell In[3]"
    int offset = 0;    // from a line of its code to that of its text
    int number = 0;
    int body = 0;  // under a magic such as %%time, the lines before what that compiles
  };

  const Cell* timed_cell_with(const std::string& function, const Cell* caller) const;

  const Trace& trace_;
  std::map<std::string, Cell> cells_;         // by the file name of their code
  std::map<std::string, std::string> texts_;  // by name
  std::unordered_map<uint64_t, TracedFunction> functions_;
};

}  // namespace gpuleak
