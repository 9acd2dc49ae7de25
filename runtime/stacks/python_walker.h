// Reads the calling thread's Python frames from the interpreter's memory, without the GIL or libpython. This is safe
// because the thread is here, so its frames, their code objects and those objects' strings cannot change.
#pragma once

#include "runtime/process/modules.h"
#include "runtime/stacks/python_layout.h"
#include "runtime/support/page_vector.h"

namespace gpuleak {

// Told of each module that turns up in a stack.
void look_for_python(const Module& module);

class PythonFrame {
 public:
  PythonFrame() = default;
  PythonFrame(const PythonLayout* layout, const char* code, int offset, bool is_entry)
      : layout_(layout), code_(code), offset_(offset), is_entry_(is_entry) {}

  // By content, because the address of a dropped code object is reused at once.
  uint64_t hash() const;
  uint32_t line() const;
  bool is_entry() const { return is_entry_; }

  // Appends the file and the function as NUL-terminated UTF-8.
  [[nodiscard]] bool append_names(PageVector<char>& text) const;

 private:
  const PythonLayout* layout_ = nullptr;
  const char* code_ = nullptr;
  int offset_ = 0;
  bool is_entry_ = false;
};

// Use it after the native walk, which is what finds the interpreter.
class PythonWalker {
 public:
  PythonWalker();
  bool next(PythonFrame& frame);

 private:
  bool is_shim(const char* frame) const;
  int instruction_offset(const char* frame, const char* code) const;

  const PythonLayout* layout_ = nullptr;
  const char* frame_ = nullptr;
};

}  // namespace gpuleak
