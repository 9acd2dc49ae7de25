// The binding `linked`: the dynamic linker binds every function.
#include "support.h"

void open_driver(std::string_view binding, bool per_thread) {
  if (binding != "linked") give_up("no such binding", binding);
#define ENTRY(name, since, symbol) cu.symbol = symbol;
#define STREAM_ENTRY(name, since, symbol, per_thread_since, suffix) cu.symbol = per_thread ? symbol##suffix : symbol;
#include "entry_points.inc"
  cu.book = simulated_cuda_book;
}
