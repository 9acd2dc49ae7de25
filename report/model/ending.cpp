#include "report/model/ending.h"

#include <algorithm>
#include <csignal>

#include "report/model/mask_arguments.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

using Processes = std::vector<const Process*>;

std::string signal_name(int number) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},   {SIGABRT, "SIGABRT"},
      {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"},
      {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  for (const auto& [signal, name] : kNames)
    if (signal == number) return name;
  return fmt::format("signal {}", number);
}

// As a pool ends its workers, or a pipe its writer.
bool is_routine(int signal) { return signal == SIGTERM || signal == SIGPIPE || signal == SIGHUP || signal == SIGINT; }

std::string who(const Processes& processes) {
  if (processes.size() > 1) return count_text(processes.size(), "process");
  const Process& one = *processes[0];
  return fmt::format("{} (pid {})", one.command.empty() ? "a process" : base_name(mask_program(one.command[0])),
                     one.pid);
}

// Without the launcher, all there is to go by is the last program that the first process ran.
std::optional<Ending> command_ending(const Report& report) {
  if (std::ranges::count(report.processes, "oom_killed", &Process::state) != 0)
    return Ending{"killed by the OOM killer", true};
  if (const int status = report.command_status.value_or(0); status > 128 && status <= 128 + SIGRTMAX)
    return Ending{fmt::format("the command was killed by {}", signal_name(status - 128)), true};
  if (const int status = report.command_status.value_or(0); status != 0)
    return Ending{fmt::format("the command failed with status {}", status), true};
  if (report.command_status || report.processes.empty()) return std::nullopt;
  const Process& first = report.processes.front();
  const auto last = std::find_if(report.processes.rbegin(), report.processes.rend(), [&first](const Process& one) {
    return one.pid == first.pid && one.host == first.host;
  });
  if (last->state == "ended") return Ending{"the command was killed, or ended by _exit", true};
  return std::nullopt;
}

}  // namespace

std::vector<Ending> unusual_endings(const Report& report) {
  std::vector<Ending> endings;
  if (auto ending = command_ending(report)) endings.push_back(std::move(*ending));
  std::map<int, Processes> killed;
  std::map<std::pair<std::string, int>, const Process*> last_running;
  for (const Process& process : report.processes) {
    if (process.signal && !(process.role == "helper" && is_routine(*process.signal)))
      killed[*process.signal].push_back(&process);
    if (process.state == "running") last_running[{process.host, process.pid}] = &process;
  }
  for (const auto& [signal, processes] : killed)
    endings.push_back(
        {fmt::format("{} {} killed by {}", who(processes), processes.size() == 1 ? "was" : "were", signal_name(signal)),
         !is_routine(signal)});
  Processes running;
  for (const auto& entry : last_running) running.push_back(entry.second);
  if (!running.empty())
    endings.push_back(
        {fmt::format("{} {} still running", who(running), running.size() == 1 ? "is" : "are"), !report.command_status});
  return endings;
}

}  // namespace gpuleak
