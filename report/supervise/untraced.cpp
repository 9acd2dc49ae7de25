#include "report/supervise/untraced.h"

#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/job.h"
#include "report/read/live_trace.h"
#include "support/system.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kShortestLife = 80'000'000;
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

// A forked child opens its trace with its first event, which it can do if it is still the launcher's user.
bool may_have_no_trace_open(const Descendant& process) {
  const std::string status = read_if_there(fmt::format("/proc/{}/status", process.pid));
  uid_t real = 0, effective = 0;
  std::istringstream(status.substr(std::min(status.find("\nUid:") + 5, status.size()))) >> real >> effective;
  return process.is_forked && effective == geteuid();
}

}  // namespace

UntracedWatch::UntracedWatch(int root) : root_(root), started_(clock_ns(CLOCK_MONOTONIC)) {}

void UntracedWatch::look(const std::vector<Descendant>& processes) {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  for (const Descendant& process : processes) look_at(process, now);
  std::erase_if(traced_,
                [&](const auto& entry) { return std::ranges::count(processes, entry.first, &Descendant::pid) == 0; });
  std::erase_if(suspects_,
                [&](const auto& entry) { return entry.second.last_seen != now && !hides_work(entry.second); });
}

// A helper that neither loads a driver nor lasts cannot hide much.
bool UntracedWatch::hides_work(const Suspect& suspect) const {
  const uint64_t lasting = std::max(kShortestLife, (clock_ns(CLOCK_MONOTONIC) - started_) / 3);
  return suspect.has_driver ||
         (suspect.last_seen - suspect.first_seen >= lasting && (suspect.has_library || is_static(suspect.executable)));
}

void UntracedWatch::look_at(const Descendant& process, uint64_t now) {
  const int pid = process.pid;
  const fs::path folder = fmt::format("/proc/{}", pid);
  std::error_code error;
  const std::string executable = fs::read_symlink(folder / "exe", error);
  if (traced_.contains(pid) && traced_[pid] == executable) return;
  const std::string maps = read_if_there(folder / "maps");
  const auto maps_hold = [&maps](std::string_view text) { return maps.find(text) != maps.npos; };
  // The listing breaks off if the process ends or execs meanwhile. The stack comes after every library.
  if (!maps_hold("[stack]")) return;
  const bool has_library = maps_hold("/libgpuleak.so");
  if (has_library &&
      (maps_hold("/memfd:gpuleak") || has_open(pid, fmt::format(".{}.", pid)) || may_have_no_trace_open(process))) {
    suspects_.erase(pid);
    traced_[pid] = executable;
    return;
  }
  Suspect& suspect = suspects_[pid];
  if (suspect.executable != executable)
    suspect = {fmt::format("{} (pid {})", base_name(executable), pid), executable, now};
  suspect.last_seen = now;
  suspect.has_library = has_library;
  suspect.has_driver = std::ranges::any_of(kDrivers, maps_hold);
}

std::vector<Gap> UntracedWatch::gaps(const fs::path& folder, const LaunchRecord& launch) const {
  const Job job = find_job(folder, launch);
  std::vector<Gap> gaps;
  const bool root_was_traced = std::ranges::any_of(
      job.traces, [this](const TraceHead& head) { return head.process && head.process->pid == root_; });
  // The library may only have been about to open its trace, or the program may have closed the descriptor.
  const auto has_trace = [&job](int pid, const std::string& executable) {
    return std::ranges::any_of(job.traces, [&](const TraceHead& head) {
      return head.process && head.process->pid == pid && head.executable == executable;
    });
  };
  if (!root_was_traced) gaps.push_back(explain(launch.command[0], find_program(launch.command[0])));
  for (const auto& [pid, suspect] : suspects_)
    if (hides_work(suspect) && (pid != root_ || root_was_traced) &&
        !(suspect.has_library && has_trace(pid, suspect.executable)))
      gaps.push_back(explain(suspect.name, suspect.executable));
  return gaps;
}

}  // namespace gpuleak
