#include "report/supervise/untraced.h"

#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/job.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kShortestGap = 40'000'000, kLongestGap = 10'000'000'000;
constexpr std::string_view kDrivers[] = {"/libcuda.so", "/libEGL_", "/libGLX_", "/libOSMesa.", "/dev/nvidia-uvm"};

std::vector<int> descendants(int root) {
  std::multimap<int, int> children;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator("/proc", error)) {
    const int pid = std::atoi(entry.path().filename().c_str());
    const std::string status = pid > 0 ? read_if_there(entry.path() / "stat") : "";
    if (const size_t name_end = status.rfind(") "); name_end != status.npos && name_end + 4 < status.size())
      children.emplace(std::atoi(&status[name_end + 4]), pid);
  }
  std::vector<int> found{root};
  for (size_t index = 0; index < found.size(); ++index)
    for (auto child = children.extract(found[index]); child; child = children.extract(found[index]))
      found.push_back(child.mapped());
  return found;
}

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
          "Let LD_PRELOAD and GPULEAK_OUTPUT reach it, and check that it is a 64-bit glibc program."};
}

}  // namespace

UntracedWatch::UntracedWatch(int root)
    : root_(root), started_(clock_ns(CLOCK_MONOTONIC)), due_(started_ + kShortestGap) {}

uint64_t UntracedWatch::look_if_due() {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  if (now < due_) return due_ - now;
  for (const int pid : descendants(root_)) look_at(pid, now);
  const uint64_t took = clock_ns(CLOCK_MONOTONIC) - now;
  const uint64_t gap = std::max(std::clamp((now - started_) / 5, kShortestGap, kLongestGap), 20 * took);
  due_ = now + took + gap;
  return gap;
}

void UntracedWatch::look_at(int pid, uint64_t now) {
  const fs::path folder = fmt::format("/proc/{}", pid);
  const std::string maps = read_if_there(folder / "maps");
  const auto maps_hold = [&maps](std::string_view text) { return maps.find(text) != maps.npos; };
  if (maps_hold(kTraceSuffix)) suspects_.erase(pid);
  if (maps.empty() || maps_hold(kTraceSuffix)) return;
  std::error_code error;
  const std::string executable = fs::read_symlink(folder / "exe", error);
  Suspect& suspect = suspects_[pid];
  if (suspect.executable != executable)
    suspect = {fmt::format("{} (pid {})", base_name(executable), pid), executable, now};
  suspect.last_seen = now;
  suspect.has_library = maps_hold("/libgpuleak.so");
  suspect.has_driver = std::ranges::any_of(kDrivers, maps_hold);
}

std::vector<Gap> UntracedWatch::gaps(const fs::path& folder, const LaunchRecord& launch) const {
  const Job job = find_job(folder, launch);
  std::vector<Gap> gaps;
  const bool root_was_traced = std::ranges::any_of(
      job.traces, [this](const TraceHead& head) { return head.process && head.process->pid == root_; });
  if (!root_was_traced) gaps.push_back(explain(launch.command[0], find_program(launch.command[0])));
  // A helper that neither loads a driver nor lasts cannot hide much. A fork opens its trace with its first event.
  const uint64_t lasting = std::max(2 * kShortestGap, (clock_ns(CLOCK_MONOTONIC) - started_) / 3);
  for (const auto& [pid, suspect] : suspects_) {
    const bool hides_work =
        suspect.has_driver || (suspect.last_seen - suspect.first_seen >= lasting && is_static(suspect.executable));
    if (!suspect.has_library && hides_work && (pid != root_ || root_was_traced))
      gaps.push_back(explain(suspect.name, suspect.executable));
  }
  return gaps;
}

}  // namespace gpuleak
