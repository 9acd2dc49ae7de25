#include "report/cli/commands.h"
#include "report/cli/reporting.h"

namespace gpuleak {
namespace {

struct ReportCommand {
  Reporting reporting;
  std::vector<std::string> paths;

  int run() {
    reporting.check();
    return reporting.report_on(find_job({paths.begin(), paths.end()}), {}, stdout);
  }
};

}  // namespace

void add_report_command(CLI::App& app, int& status) {
  const auto state = std::make_shared<ReportCommand>();
  CLI::App& report = *app.add_subcommand("report", "Judge recorded traces: finished, killed or still growing");
  report.add_option("traces", state->paths, "Trace folders or files")->required()->type_name("DIR");
  state->reporting.add_options(report);
  report.callback([state, &status] { status = state->run(); });
}

}  // namespace gpuleak
