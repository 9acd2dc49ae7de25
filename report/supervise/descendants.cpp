#include "report/supervise/descendants.h"

#include <map>
#include <sstream>

#include "report/read/files.h"

namespace gpuleak {

std::vector<Descendant> descendants(int root) {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::multimap<int, Descendant> children;
  std::vector<Descendant> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    Descendant process{std::atoi(entry.path().filename().c_str())};
    const std::string status = process.pid > 0 ? read_if_there(entry.path() / "stat") : "";
    std::istringstream fields(status.substr(status.rfind(')') + 1));
    std::string skipped;
    unsigned flags = 0;
    if (!(fields >> skipped >> process.parent >> skipped >> skipped >> skipped >> skipped >> flags)) continue;
    process.is_forked = (flags & kForkedWithoutExec) != 0;
    if (process.pid == root) found.push_back(process);
    children.emplace(process.parent, process);
  }
  for (size_t index = 0; index < found.size(); ++index)
    while (const auto child = children.extract(found[index].pid)) found.push_back(child.mapped());
  return found;
}

}  // namespace gpuleak
