#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "report/cli/commands.h"
#include "report/policy/policy.h"
#include "report/render/phrases.h"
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
  app.add_subcommand("library", "Print the path for LD_PRELOAD")->callback([] { std::puts(library_path().c_str()); });
  try {
    app.parse(static_cast<int>(separator - arguments), arguments);
    return status;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    spdlog::error("{}; see gpuleak --help", printable(error.what()));
  } catch (const LaunchError& error) {
    spdlog::error("{}", printable(error.what()));
    return error.status;
  } catch (const std::exception& error) {
    spdlog::error("{}", printable(error.what()));
  }
  return kOwnFailureStatus;
}
