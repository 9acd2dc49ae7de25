#include "report/cli/commands.h"
#include "report/cli/reporting.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr double kForever = 1e9;

struct ReportCommand {
  Reporting reporting;
  std::vector<std::string> paths;
  double from = 0, to = kForever;

  int run() {
    std::vector<KeptFile> inputs;
    inputs.reserve(paths.size());
    for (const std::string& path : paths) inputs.push_back({path, "an input"});
    reporting.check(std::move(inputs));
    if (!(from >= 0 && from < to)) throw UserError("--from must be 0 or more, and before --to");
    if (paths.size() == 1 && is_saved_report(paths[0])) {
      if (from != 0 || to != kForever)
        throw UserError("--from and --to need the traces; a saved report has been judged already");
      return reporting.report_again(load_report(paths[0]), stdout);
    }
    const Job job = find_job({paths.begin(), paths.end()});
    const auto at = [&job](double seconds) {
      return job.started_unix_ns() + static_cast<uint64_t>(std::min(seconds, kForever) * 1e9);
    };
    return reporting.report_on(job, {from == 0 ? 0 : at(from), to >= kForever ? Window{}.to : at(to)}, stdout);
  }
};

}  // namespace

void add_report_command(CLI::App& app, int& status) {
  const CLI::AsNumberWithUnit duration(std::map<std::string, double>{
      {"ms", 0.001}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}});
  const auto state = std::make_shared<ReportCommand>();
  CLI::App& report = *app.add_subcommand("report", "Judge recorded traces: finished, killed or still growing");
  report.add_option("traces", state->paths, "Trace folders or files, or one saved JSON report")
      ->required()
      ->type_name("DIR");
  report.add_option("--from", state->from, "Judge only from this time after the start, such as 90s, 10m or 2h")
      ->transform(duration)
      ->option_text("TIME");
  report.add_option("--to", state->to, "Judge only up to this time after the start")
      ->transform(duration)
      ->option_text("TIME");
  state->reporting.add_options(report);
  report.callback([state, &status] { status = state->run(); });
}

}  // namespace gpuleak
