#include "runtime/meters/own_entry.h"

#include <algorithm>

namespace gpuleak {

bool OwnEntry::Pids::holds(uint32_t pid) const { return std::ranges::count(std::span(pids).first(count), pid) != 0; }

void OwnEntry::Pids::add(uint32_t pid) {
  if (count < pids.size() && !holds(pid)) pids[count++] = pid;
}

void OwnEntry::see_before_context(const ProcessList& list) {
  for (const ListedProcess& entry : list.entries()) earlier_.add(entry.pid);
}

void OwnEntry::see_with_context(const ProcessList& list) {
  if (list.lists(getpid())) pid_ = getpid();
  if (pid_ != 0 || list.entries().empty()) return;
  Pids left{};
  for (const ListedProcess& entry : list.entries())
    if (has_candidates_ ? candidates_.holds(entry.pid) : !earlier_.holds(entry.pid)) left.add(entry.pid);
  candidates_ = left;
  has_candidates_ = true;
  if (left.count == 1) pid_ = left.pids[0];
}

uint64_t OwnEntry::neighbours_bytes(const ProcessList& list) const {
  uint64_t bytes = 0;
  for (const ListedProcess& entry : list.entries())
    if (entry.pid != pid_ && !candidates_.holds(entry.pid)) bytes += entry.bytes;
  return bytes;
}

}  // namespace gpuleak
