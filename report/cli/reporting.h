// What `run` and `report` share: their options, and the way from a job to its outputs and its exit status.
#pragma once

#include <cstdio>

#include "report/policy/policy.h"
#include "report/read/job.h"

namespace CLI {
class App;
}

namespace gpuleak {

bool is_saved_report(const std::filesystem::path& path);

// A saved JSON report, or the report on a trace or a folder of them.
Report load_report(const std::filesystem::path& path);

class Reporting {
 public:
  void add_options(CLI::App& command);

  // Refuses a bad option or an unwritable file now, before a command has run for hours.
  void check();

  // For the launcher, which has the job's binaries at hand.
  void save_symbols() { saves_symbols_ = true; }

  int report_on(const Job& job, const Window& window, FILE* text_stream) const;
  int deliver(Report report, FILE* text_stream) const;

 private:
  struct Form {
    const char* flag;
    const char* help;
    std::string (*render)(const Report&);
    std::string path;
  };
  static std::vector<Form> all_forms();

  std::vector<Form> forms_ = all_forms();
  std::vector<std::string> fail_on_, require_;
  std::optional<std::string> budget_, baseline_, suppressions_;
  bool verbose_ = false, saves_symbols_ = false;
  Policy policy_;
};

}  // namespace gpuleak
