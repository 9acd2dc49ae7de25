// Tells the user's own code from installed packages, generated code and system libraries, by the trace's paths alone.
#pragma once

#include "report/read/trace.h"

namespace gpuleak {

bool is_interpreter(std::string_view module_path);

// A path, cut after the folder that Python packages are installed in. Both parts are empty if it is in none.
struct InstalledFile {
  std::string_view folder, file;
  std::string package() const { return std::string(file.substr(0, file.find_first_of("/."))); }
};
InstalledFile installed_file(std::string_view path);

// "torch" for a file of that installed Python package, and empty for any other.
inline std::string package_of(std::string_view path) { return installed_file(path).package(); }

// Null if the process has Python code of the user's. Otherwise the installed package that it was started as, if any.
std::optional<std::string> installed_application(const Trace& trace, const std::vector<std::string>& own);

class UserCode {
 public:
  // `own` has the names of installed packages, and paths, that are the user's all the same.
  UserCode(const Trace& trace, std::vector<std::string> own);

  bool has_module(const std::string& path) const;
  bool has_source(const std::string& path) const;

 private:
  bool is_named_as_own(const std::string& path) const;

  std::vector<std::string> own_, environments_;
};

}  // namespace gpuleak
