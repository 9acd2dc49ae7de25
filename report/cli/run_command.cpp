#include <spdlog/spdlog.h>

#include "report/cli/commands.h"
#include "report/cli/reporting.h"
#include "report/model/words.h"
#include "report/render/phrases.h"
#include "report/supervise/launch.h"
#include "runtime/options/options.h"

namespace gpuleak {
namespace {

struct Switch {
  Option option;
  const char* value;
  bool given = false;
};
struct Size {
  Option option;
  std::string typed;
};

struct RunCommand {
  Reporting reporting;
  std::vector<std::string> command;
  std::string folder;
  std::vector<Switch> switches{{kNoHostOption, "0"}, {kCuptiOption, "1"}, {kNoMapOption, "0"}};
  std::vector<Size> sizes{{kFoldAfterOption}, {kMaxTraceSizeOption}};

  Launch prepare() const {
    if (command.empty()) throw UserError("run needs a command, as in: gpuleak run -- python train.py");
    Launch launch{command, folder.empty() ? fmt::format("gpuleak-{}-{}", std::time(nullptr), getpid()) : folder};
    for (const auto& [option, value, given] : switches)
      if (given) launch.variables[option.variable] = value;
    for (const auto& [option, typed] : sizes) {
      if (typed.empty()) continue;
      if (!parse_size(typed)) throw UserError("{} takes a size such as 8MiB, not \"{}\"", option.flag, typed);
      launch.variables[option.variable] = typed;
    }
    return launch;
  }

  int run() {
    const Launch launch = prepare();
    // A form may be meant to go into the trace folder.
    std::error_code error;
    if (!folder.empty() && std::filesystem::create_directories(folder, error))
      std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
    reporting.check();
    reporting.save_symbols();
    const LaunchRecord record = run_traced(launch);
    const int failure = record.status.value_or(0);
    try {
      const int status = reporting.report_on(find_job(launch.folder, record), {}, stderr);
      if (folder.empty()) std::fprintf(stderr, "Trace: %s\n", launch.folder.c_str());
      return failure != 0 ? failure : status;
    } catch (const std::exception& error) {
      if (failure == 0) throw;
      spdlog::error("{}", printable(error.what()));
      return failure;
    }
  }
};

}  // namespace

void add_run_command(CLI::App& app, int& status, const std::vector<std::string>& from_separator) {
  const auto state = std::make_shared<RunCommand>();
  CLI::App& run = *app.add_subcommand("run", "Trace a command and all that it starts, then give the verdict on stderr");
  run.add_option(kOutputOption.flag, state->folder, kOutputOption.help)
      ->envname(kOutputOption.variable)
      ->type_name("DIR");
  for (auto& [option, value, given] : state->switches) run.add_flag(option.flag, given, option.help);
  for (auto& [option, typed] : state->sizes)
    run.add_option(option.flag, typed, option.help)->envname(option.variable)->type_name("SIZE");
  state->reporting.add_options(run);
  // Not an option with values, which CLI11 would split at commas inside brackets.
  run.prefix_command();
  run.footer("The command comes last, after --.");
  run.callback([state, &run, &status, from_separator] {
    std::vector<std::string>& command = state->command = run.remaining();
    if (!command.empty() && command[0].starts_with('-'))
      throw UserError("run has no option {}; see gpuleak run --help", command[0]);
    const bool separates = command.empty() && !from_separator.empty();
    command.insert(command.end(), from_separator.begin() + (separates ? 1 : 0), from_separator.end());
    status = state->run();
  });
}

}  // namespace gpuleak
