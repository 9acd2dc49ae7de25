#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "report/cli/commands.h"
#include "report/cli/terminal.h"
#include "report/model/mask_arguments.h"
#include "report/model/words.h"
#include "report/policy/policy.h"
#include "report/supervise/installation.h"
#include "report/supervise/launch.h"

int main(int count, char** arguments) {
  using namespace gpuleak;
  spdlog::set_default_logger(spdlog::stderr_logger_st("gpuleak"));
  spdlog::set_pattern("%n: %v");

  // What follows -- is the user's command, and is not parsed.
  char** const end = arguments + count;
  char** const separator =
      count > 1 && arguments[1] == std::string_view("run") ? std::find(arguments, end, std::string_view("--")) : end;

  int status = 0;
  CLI::App app("Finds leaks of GPU memory and objects in CUDA, EGL and OpenGL programs.", "gpuleak");
  app.set_version_flag("--version", "gpuleak " GPULEAK_VERSION);
  app.require_subcommand(1);
  add_run_command(app, status, {separator, end});
  add_report_command(app, status);
  add_watch_command(app, status);
  add_diff_command(app, status);
  add_doctor_command(app, status);
  add_judge_tests_command(app);
  app.add_subcommand("library", "Print the path for LD_PRELOAD")->callback([] { std::puts(library_path().c_str()); });
  try {
    app.parse(static_cast<int>(separator - arguments), arguments);
    return status;
  } catch (const CLI::ExtrasError&) {
    // These may be a command's, with `run` forgotten.
    std::vector<std::string> extras{"gpuleak"};
    for (const std::string& word : app.remaining(true)) extras.push_back(word);
    extras = mask_arguments(extras);
    print_error(fmt::format("not expected: {}; see gpuleak --help", join({extras.begin() + 1, extras.end()}, " ")));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    print_error(fmt::format("{}; see gpuleak --help", error.what()));
  } catch (const LaunchError& error) {
    print_error(error.what());
    return error.status;
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kOwnFailureStatus;
}
