// Runs the user's command under the tracer. Its stdin, stdout, signals and terminal stay its own.
#pragma once

#include "report/read/launch_record.h"

namespace gpuleak {

struct Launch {
  std::vector<std::string> command;
  std::filesystem::path folder;
  std::map<std::string, std::string> variables;
};

// The command could not be started.
struct LaunchError : std::runtime_error {
  LaunchError(const std::string& text, int status) : std::runtime_error(text), status(status) {}
  int status;
};

// Returns whether it is new, and throws if traces cannot be written there.
bool make_trace_folder(const std::filesystem::path& folder);

// Returns once the command has ended. What it returns is also in the folder, which must exist.
LaunchRecord run_traced(const Launch& launch);

}  // namespace gpuleak
