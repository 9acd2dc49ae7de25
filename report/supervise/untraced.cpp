#include "report/supervise/untraced.h"

#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/job.h"
#include "report/read/live_trace.h"
#include "support/process_status.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kShortestLife = 300'000'000;  // in which growth could show
constexpr size_t kMostEndedSuspects = 256;
constexpr std::string_view kDrivers[] = {"/libcuda.so", "/libEGL_", "/libGLX_", "/libOSMesa.", "/dev/nvidia-uvm"};

std::string find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(name.find('/') == name.npos && path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');)
    if (const fs::path file = fs::path(folder) / name; access(file.c_str(), X_OK) == 0) return file;
  return name;
}

bool is_static(const std::string& path) {
  const Descriptor file(path.c_str(), O_RDONLY);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  size_t count = 0;
  if (!elf || elf_kind(elf.get()) != ELF_K_ELF || elf_getphdrnum(elf.get(), &count) != 0) return false;
  for (GElf_Phdr segment; count-- > 0;)
    if (gelf_getphdr(elf.get(), static_cast<int>(count), &segment) != nullptr && segment.p_type == PT_INTERP)
      return false;
  return true;
}

Gap explain(const std::string& name, const std::string& executable) {
  if (struct stat status{}; stat(executable.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0)
    return {fmt::format("{} is setuid or setgid, so the loader ignores LD_PRELOAD and it was not traced.", name),
            "Trace a copy without that bit, or put gpuleak after it, as in `sudo gpuleak run -- ...`."};
  if (is_static(executable))
    return {fmt::format("{} is statically linked, so it cannot be preloaded into and was not traced.", name),
            "Link it dynamically (a static cudart is fine), or put gpuleak inside it if it only starts your job."};
  return {fmt::format("{} was not traced: it ran without the library, or could not write to the trace folder.", name),
          "Let LD_PRELOAD and GPULEAK_OUTPUT reach it, let its user write there, and check that it is a 64-bit glibc "
          "program."};
}

// As the process itself knows it, and has it in its trace's name: the last on that line.
int innermost_pid(int pid) {
  ProcFile status;
  status.read(pid, "status");
  const size_t line = status.text().find("\nNSpid:");
  if (line == std::string_view::npos) return pid;
  return std::atoi(&status.text()[status.text().rfind('\t', status.text().find('\n', line + 1))]);
}

}  // namespace

UntracedWatch::UntracedWatch(const fs::path& folder, int root) : folder_(fs::absolute(folder)), root_(root) {}

void UntracedWatch::look(const std::vector<Descendant>& processes) {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  for (const Descendant& process : processes) look_at(process, now);
  const auto has_ended = [&](int pid) { return std::ranges::count(processes, pid, &Descendant::pid) == 0; };
  std::erase_if(traced_, [&](const auto& entry) { return has_ended(entry.first); });
  std::erase_if(waiting_, has_ended);
  size_t excess = suspects_.size() - std::min(suspects_.size(), processes.size() + kMostEndedSuspects);
  std::erase_if(suspects_, [&](const auto& entry) {
    const Suspect& suspect = entry.second;
    return suspect.last_seen != now &&
           (!suspect.may_hide_work() || (!suspect.has_driver && excess > 0 && excess-- > 0));
  });
}

bool UntracedWatch::has_other_pid(int pid) const { return traced_.contains(pid) && traced_.at(pid).has_other_pid; }

bool UntracedWatch::Suspect::may_hide_work() const { return has_driver || last_seen - first_seen >= kShortestLife; }

// A forked child opens its trace with its first event. It can for as long as it is the launcher's user, and the
// folder's path leads it to the folder.
bool UntracedWatch::can_open_trace_later(const Descendant& process) const {
  ProcFile status;
  status.read(process.pid, "status");
  uid_t real = 0, effective = 0;
  std::istringstream(
      std::string(status.text().substr(std::min(status.text().find("\nUid:") + 5, status.text().size())))) >>
      real >> effective;
  std::error_code error;
  const fs::path root = fmt::format("/proc/{}/root", process.pid);
  // Where /proc does not show its root, nothing speaks against it.
  return process.is_forked && effective == geteuid() &&
         (!fs::exists(root, error) || fs::equivalent(root / folder_.relative_path(), folder_, error));
}

void UntracedWatch::look_at(const Descendant& process, uint64_t now) {
  const int pid = process.pid;
  const fs::path folder = fmt::format("/proc/{}", pid);
  std::error_code error;
  const std::string executable = fs::read_symlink(folder / "exe", error);
  if (traced_.contains(pid) && traced_[pid].executable == executable) return;
  traced_.erase(pid);
  // The pytest plugin and gpuleak.report() start this program itself, without the library.
  if (fs::equivalent(folder / "exe", "/proc/self/exe", error)) return;
  // This spares an idle worker's many mappings being read at every look.
  if (waiting_.contains(pid) && can_open_trace_later(process)) return;
  const std::string maps = read_if_there(folder / "maps");
  const auto maps_hold = [&maps](std::string_view text) { return maps.find(text) != maps.npos; };
  // The listing breaks off if the process ends or execs meanwhile. The stack comes after every library.
  if (!maps_hold("[stack]")) return;
  const bool has_library = maps_hold("/libgpuleak.so");
  const int own_pid = innermost_pid(pid);
  if (has_library && (maps_hold("/memfd:gpuleak") || has_open(pid, folder_, fmt::format(".{}.", own_pid)))) {
    suspects_.erase(pid);
    traced_[pid] = {executable, own_pid != pid};
    return;
  }
  if (has_library && can_open_trace_later(process)) {
    suspects_.erase(pid);
    if (own_pid == pid) waiting_.insert(pid);
    return;
  }
  waiting_.erase(pid);
  Suspect& suspect = suspects_[pid];
  if (suspect.executable != executable) suspect = {executable, now};
  suspect.last_seen = now;
  suspect.has_library = has_library;
  suspect.has_driver = std::ranges::any_of(kDrivers, maps_hold);
}

void UntracedWatch::list_in(LaunchRecord& launch) const {
  launch.gaps.clear();
  launch.untraced.clear();
  // While the job runs, a trace may be about to appear.
  const bool has_ended = launch.status.has_value();
  const Job job = has_ended ? find_job(folder_, launch) : Job{};
  const bool root_was_traced = !has_ended || std::ranges::any_of(job.traces, [this](const TraceHead& head) {
    return head.process && head.process->pid == root_;
  });
  // The library may only have been about to open its trace, or the program may have closed the descriptor.
  const auto has_trace = [&](int pid, const std::string& executable) {
    return !has_ended || std::ranges::any_of(job.traces, [&](const TraceHead& head) {
      return head.process && head.process->pid == pid && head.executable == executable;
    });
  };
  if (!root_was_traced) launch.gaps.push_back(explain(launch.command[0], find_program(launch.command[0])));
  for (const auto& [pid, suspect] : suspects_) {
    if (!suspect.may_hide_work() || (pid == root_ && !root_was_traced) ||
        (suspect.has_library && has_trace(pid, suspect.executable)))
      continue;
    Gap gap = explain(fmt::format("{} (pid {})", base_name(suspect.executable), pid), suspect.executable);
    if (suspect.has_driver) {
      launch.gaps.push_back(std::move(gap));
    } else {
      launch.untraced.push_back({pid, std::move(gap)});
    }
  }
}

}  // namespace gpuleak
