#pragma once

#include <set>

#include "report/model/report.h"
#include "report/read/trace.h"

namespace gpuleak {

// Finds the versions of the GPU frameworks that turn up in stacks, from their installed metadata.
class PackageVersions {
 public:
  void note(const Trace& trace);
  void add_to(Report& report) const;

 private:
  std::map<std::string, std::set<std::string>> packages_;  // by the folder that they are installed in
};

}  // namespace gpuleak
