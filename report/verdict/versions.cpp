#include "report/verdict/versions.h"

#include "report/model/words.h"

namespace gpuleak {

void PackageVersions::note(const Trace& trace) {
  constexpr std::string_view kFolder = "-packages/";
  static const std::map<std::string, std::string> kDistributions = {{"torch", "torch"},
                                                                    {"jax", "jax"},
                                                                    {"cupy", "cupy"},
                                                                    {"tensorflow", "tensorflow"},
                                                                    {"numba_cuda", "numba_cuda"},
                                                                    {"mujoco", "mujoco"},
                                                                    {"moderngl", "moderngl"},
                                                                    {"OpenGL", "pyopengl"},
                                                                    {"pyrender", "pyrender"},
                                                                    {"nvdiffrast", "nvdiffrast"},
                                                                    {"numpy", "numpy"},
                                                                    {"transformers", "transformers"}};
  const auto note_path = [&](const std::string& path) {
    const size_t at = path.find(kFolder), name = at + kFolder.size();
    const auto known =
        at == path.npos ? kDistributions.end() : kDistributions.find(path.substr(name, path.find('/', name) - name));
    if (known != kDistributions.end()) packages_[path.substr(0, name)].insert(known->second);
  };
  for (const auto& [id, module] : trace.modules) note_path(module.path);
  for (const auto& [id, function] : trace.functions) note_path(function.file);
}

void PackageVersions::add_to(Report& report) const {
  for (const auto& [folder, wanted] : packages_) {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      const std::string stem = lower_case(entry.path().stem().string()),
                        name = stem.substr(0, std::min(stem.find('-'), stem.find("_cuda1")));
      if (entry.path().extension() == ".dist-info" && wanted.contains(name))
        report.versions[name] = stem.substr(stem.find('-') + 1);
    }
  }
}

}  // namespace gpuleak
