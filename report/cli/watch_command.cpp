#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <chrono>
#include <csignal>

#include "report/cli/commands.h"
#include "report/cli/terminal.h"
#include "report/model/words.h"
#include "report/policy/policy.h"
#include "report/render/live_view.h"
#include "report/render/phrases.h"
#include "report/verdict/judge.h"

namespace gpuleak {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// The alternate screen, and keys without Enter. Off a terminal, frames simply follow each other.
class LiveScreen {
 public:
  LiveScreen()
      : is_terminal_(isatty(STDOUT_FILENO) != 0), has_keys_(is_terminal_ && tcgetattr(STDIN_FILENO, &saved_) == 0) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { interrupted = 1; });
    std::signal(SIGWINCH, [](int) {});
    if (has_keys_) {
      termios raw = saved_;
      raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
      tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    if (is_terminal_) std::fputs("\x1b[?1049h\x1b[?25l", stdout);
  }
  ~LiveScreen() {
    if (is_terminal_) std::fputs("\x1b[?25h\x1b[?1049l", stdout);
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }

  void show(const std::string& frame) const {
    std::string text = frame + '\n';
    if (winsize size{}; is_terminal_ && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
      std::istringstream lines(frame);
      text = "\x1b[H";
      for (std::string line; --size.ws_row > 0 && std::getline(lines, line);) text += "\x1b[K" + line + '\n';
      text += "\x1b[Jq quits; the job is not touched.";
    }
    std::fputs(text.c_str(), stdout);
    std::fflush(stdout);
  }

  // Returns false once the user has had enough.
  bool wait(double seconds) const {
    pollfd keys{has_keys_ ? STDIN_FILENO : -1, POLLIN};
    char key = 0;
    if (interrupted == 0 && poll(&keys, 1, static_cast<int>(seconds * 1000)) > 0 && read(STDIN_FILENO, &key, 1) <= 0)
      return false;
    return interrupted == 0 && key != 'q' && key != 'Q';
  }

 private:
  termios saved_{};
  bool is_terminal_, has_keys_;
};

// Its processes may be on another host, where only a launcher's record or a growing trace shows that they live.
bool is_over(const Job& job, const Report& report) {
  if (!job.launches.empty() &&
      std::ranges::all_of(job.launches, [](const LaunchRecord& launch) { return launch.status.has_value(); }))
    return true;
  return !report.processes.empty() && std::ranges::all_of(report.processes, [](const Process& process) {
    return process.state == "exited" || (process.state == "ended" && process.host == this_host());
  });
}

int watch(const std::filesystem::path& folder, double interval) {
  if (!std::filesystem::is_directory(folder))
    throw UserError("{} is not a folder; give the one that --output or GPULEAK_OUTPUT names", folder.string());
  const Policy policy;
  Symbols symbols;
  std::optional<Report> report;
  {
    const LiveScreen screen;
    for (double took = 0; true;) {
      const auto started = std::chrono::steady_clock::now();
      if (holds_a_job(folder)) {
        const Job job = find_job({folder});
        report = judge_job(job, {}, symbols, [](size_t) {});
        policy.apply(*report);
        if (is_over(job, *report)) break;
      }
      screen.show(report ? to_live_view(*report, style_for(stdout, false))
                         : printable("Waiting for a trace in " + folder.string()) + '\n');
      took = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
      if (!screen.wait(std::max(interval, 4 * took))) break;  // the job needs the cores more than we do
    }
  }
  if (!report) return 0;
  std::fputs(to_text(*report, style_for(stdout, false)).c_str(), stdout);
  return policy.status(*report);
}

}  // namespace

void add_watch_command(CLI::App& app, int& status) {
  const auto folder = std::make_shared<std::string>();
  const auto interval = std::make_shared<double>(1);
  CLI::App& command = *app.add_subcommand("watch", "Show a running job's meters, growth and verdict so far");
  command.add_option("traces", *folder, "The trace folder")->required()->type_name("DIR");
  command.add_option("-n,--interval", *interval, "Seconds between updates (default 1)")
      ->check(CLI::Range(0.05, 3600.0))
      ->option_text("SECONDS");
  command.callback([folder, interval, &status] { status = watch(*folder, *interval); });
}

}  // namespace gpuleak
