// Each function adds one command, and sets `status` when that command runs.
#pragma once

#include <CLI/CLI.hpp>

namespace gpuleak {

void add_run_command(CLI::App& app, int& status, const std::vector<std::string>& from_separator);
void add_report_command(CLI::App& app, int& status);
void add_watch_command(CLI::App& app, int& status);
void add_diff_command(CLI::App& app, int& status);
void add_doctor_command(CLI::App& app, int& status);
void add_judge_tests_command(CLI::App& app);

}  // namespace gpuleak
