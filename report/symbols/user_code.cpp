#include "report/symbols/user_code.h"

#include <algorithm>
#include <filesystem>

#include "report/model/words.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

// Not all of /usr or /opt: containers keep their application in /usr/src or /opt/app.
constexpr std::string_view kSystemFolders[] = {
    "/lib/",      "/lib64/",     "/usr/lib",    "/usr/local/lib",  "/usr/include/", "/usr/local/include/", "/usr/bin/",
    "/usr/sbin/", "/bin/",       "/usr/share/", "/usr/local/cuda", "/opt/nvidia/",  "/opt/cuda",           "/opt/rh/",
    "/opt/hpcx/", "/opt/conda/", "/nix/store/", "/rustc/",         "<frozen "};
constexpr std::string_view kPackageFolders[] = {"/site-packages/",   "/dist-packages/",        "/lib/python3.",
                                                "/lib64/python3.",   "/include/c++/",          "/include/pybind11/",
                                                "/.cargo/registry/", "/targets/x86_64-linux/", "/targets/sbsa-linux/"};
constexpr std::string_view kSystemLibraries[] = {
    "libc.so",   "libstdc++.", "libgcc_s.", "libpthread", "ld-linux", "libgomp",     "libffi",
    "libcuda.",  "libcudart",  "libcublas", "libcudnn",   "libcufft", "libcusolver", "libcusparse",
    "libcurand", "libnccl",    "libnvidia", "libEGL",     "libGL",    "libOpenGL.",  "libOSMesa",
    "libepoxy.", "libtorch",   "libc10",    "libgpuleak."};

// An environment's own folders, such as the launchers that pip writes into bin/.
bool is_in_environment(const fs::path& path) {
  std::error_code error;
  for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path name = folder.filename(), root = folder.parent_path();
    if ((name == "bin" || name == "lib" || name == "include") &&
        (fs::exists(root / "conda-meta", error) || fs::exists(root / "pyvenv.cfg", error)))
      return true;
  }
  return false;
}

}  // namespace

bool is_interpreter(std::string_view module_path) {
  const std::string name = base_name(module_path);
  return name == "python" || name.starts_with("python2") || name.starts_with("python3") ||
         name.starts_with("libpython");
}

UserCode::UserCode(const std::string& executable) {
  if (is_interpreter(executable)) interpreter_prefix_ = fs::path(executable).parent_path().parent_path().string();
}

bool UserCode::has_source(const std::string& path) const {
  const auto starts = [&path](std::string_view prefix) { return path.starts_with(prefix); };
  const auto contains = [&path](std::string_view part) { return path.find(part) != path.npos; };
  return !path.empty() && std::ranges::none_of(kSystemFolders, starts) &&
         std::ranges::none_of(kPackageFolders, contains) && !starts(interpreter_prefix_ + "/lib/") &&
         !starts(interpreter_prefix_ + "/bin/") && !is_in_environment(path);
}

bool UserCode::has_module(const std::string& path) const {
  const std::string name = base_name(path);
  return !is_interpreter(path) && has_source(path) &&
         std::ranges::none_of(kSystemLibraries, [&name](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace gpuleak
