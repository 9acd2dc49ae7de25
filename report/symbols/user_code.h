// Tells the user's own code from installed packages and system libraries, by path.
#pragma once

#include <string>
#include <string_view>

namespace gpuleak {

bool is_interpreter(std::string_view module_path);

class UserCode {
 public:
  explicit UserCode(const std::string& executable);

  bool has_module(const std::string& path) const;
  bool has_source(const std::string& path) const;

 private:
  std::string interpreter_prefix_;  // what a Python was installed with lies under it
};

}  // namespace gpuleak
