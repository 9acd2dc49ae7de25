#pragma once

#include <set>

#include "report/model/report.h"
#include "report/read/trace.h"

namespace gpuleak {

// Finds the versions of Python packages, from their installed metadata: of those in a finding's stack, and of the GPU
// frameworks in any stack.
class PackageVersions {
 public:
  void note(const Trace& trace, const std::vector<Finding>& findings);
  void add_to(Report& report) const;

 private:
  void note_file(const std::string& path);

  // By the folder that they are installed in, and then by their own: one file of each.
  std::map<std::string, std::map<std::string, std::string>> files_;
};

}  // namespace gpuleak
