#include "report/symbols/user_code.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "report/model/words.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

// Not all of /usr or /opt: containers keep their application in /usr/src or /opt/app.
constexpr std::string_view kSystemFolders[] = {
    "/lib/",      "/lib64/",     "/usr/lib",    "/usr/local/lib",  "/usr/include/", "/usr/local/include/", "/usr/bin/",
    "/usr/sbin/", "/bin/",       "/usr/share/", "/usr/local/cuda", "/opt/nvidia/",  "/opt/cuda",           "/opt/rh/",
    "/opt/hpcx/", "/opt/conda/", "/nix/store/", "/rustc/",         "<frozen "};
constexpr std::string_view kPackageFolders[] = {
    "/site-packages/",    "/dist-packages/",   "/lib/python3.",          "/lib64/python3.",      "/include/c++/",
    "/include/pybind11/", "/.cargo/registry/", "/targets/x86_64-linux/", "/targets/sbsa-linux/", "/python/gpuleak/"};
constexpr std::string_view kSystemLibraries[] = {
    "libc.so",   "libstdc++.", "libgcc_s.", "libpthread", "ld-linux", "libgomp",     "libffi",
    "libcuda.",  "libcudart",  "libcublas", "libcudnn",   "libcufft", "libcusolver", "libcusparse",
    "libcurand", "libnccl",    "libnvidia", "libEGL",     "libGL",    "libOpenGL.",  "libOSMesa",
    "libepoxy.", "libtorch",   "libc10",    "libgpuleak."};

// Compilers name what they write by a hash, or give it no file at all.
bool is_generated(const std::string& path) {
  constexpr size_t kShortestHash = 32;
  constexpr std::string_view kMarks[] = {"/torchinductor_", "/.triton/", "<eval_with_key", "__autograph_generated_"};
  const std::string name = base_name(path);
  return std::min(name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz"), name.size()) >= kShortestHash ||
         std::ranges::any_of(kMarks, [&path](std::string_view mark) { return path.find(mark) != path.npos; });
}

}  // namespace

bool is_interpreter(std::string_view module_path) {
  const std::string name = base_name(module_path);
  return name == "python" || name.starts_with("python2") || name.starts_with("python3") ||
         name.starts_with("libpython");
}

InstalledFile installed_file(std::string_view path) {
  constexpr std::string_view kFolder = "-packages/";
  const size_t at = path.rfind(kFolder);
  if (at == path.npos) return {};
  return {path.substr(0, at + kFolder.size()), path.substr(at + kFolder.size())};
}

std::optional<std::string> installed_application(const Trace& trace, const std::vector<std::string>& own) {
  if (!trace.cells.empty()) return std::nullopt;
  const UserCode user_code(trace, own);
  for (const auto& [id, function] : trace.functions)
    if (function.file.ends_with(".py") && user_code.has_source(function.file)) return std::nullopt;
  // It is what `python -m`, or the launcher that pip wrote into bin/, runs directly.
  std::map<std::string, size_t> votes;
  for (const auto& [id, part] : trace.stacks) {
    if (part[0].kind != FrameKind::call) continue;
    const std::vector<FrameRecord> frames = trace.frames_of(id);
    for (auto frame = frames.rbegin(); frame != frames.rend() && frame->kind != FrameKind::native; ++frame) {
      const auto function = trace.functions.find(frame->unit);
      if (function == trace.functions.end()) break;
      const std::string &file = function->second.file, package = package_of(file);
      if (!package.empty()) ++votes[package];
      if (!package.empty() || (file.find("runpy") == file.npos && fs::path(file).parent_path().filename() != "bin"))
        break;
    }
  }
  return votes.empty() ? "" : std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

UserCode::UserCode(const Trace& trace, std::vector<std::string> own) : own_(std::move(own)) {
  if (is_interpreter(trace.executable)) environments_.push_back(fs::path(trace.executable).parent_path().parent_path());
  for (const auto& [id, function] : trace.functions)
    if (const size_t at = function.file.find("/lib/python3."); at != std::string::npos)
      if (const std::string root = function.file.substr(0, at); std::ranges::count(environments_, root) == 0)
        environments_.push_back(root);
}

bool UserCode::is_named_as_own(const std::string& path) const {
  const std::string package = lower_case(package_of(path));
  return std::ranges::any_of(own_, [&](std::string name) {
    if (name.find('/') != name.npos) return path == name || path.starts_with(name + "/");
    if (base_name(path) == name) return true;
    std::ranges::replace(name, '-', '_');
    return !package.empty() && lower_case(name) == package;
  });
}

bool UserCode::has_source(const std::string& path) const {
  const auto starts = [&path](std::string_view prefix) { return path.starts_with(prefix); };
  const auto contains = [&path](std::string_view part) { return path.find(part) != path.npos; };
  const auto is_part_of = [&](const std::string& root) {
    return starts(root + "/lib/") || starts(root + "/bin/") || starts(root + "/include/");
  };
  return is_named_as_own(path) || (!path.empty() && std::ranges::none_of(kSystemFolders, starts) &&
                                   std::ranges::none_of(kPackageFolders, contains) &&
                                   std::ranges::none_of(environments_, is_part_of) && !is_generated(path));
}

bool UserCode::has_module(const std::string& path) const {
  const auto is_named = [name = base_name(path)](std::string_view prefix) { return name.starts_with(prefix); };
  return !is_interpreter(path) && has_source(path) &&
         (is_named_as_own(path) || std::ranges::none_of(kSystemLibraries, is_named));
}

}  // namespace gpuleak
