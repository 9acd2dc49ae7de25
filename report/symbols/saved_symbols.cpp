// What the launcher resolved stays beside the traces, so that they can be judged where the job's binaries are not.
#include "report/model/json_fields.h"
#include "report/model/json_limits.h"
#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/trace_folder.h"
#include "report/symbols/symbols.h"

namespace gpuleak {
namespace {

std::string hex(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::filesystem::path saved_path(const std::filesystem::path& folder, uint64_t run) {
  return folder / fmt::format("{:016x}{}", run, kSymbolsSuffix);
}

}  // namespace

std::string Symbols::key_of(const TracedModule& module) { return hex(module.build_id) + " " + module.path; }

void Symbols::save(const std::filesystem::path& folder, uint64_t run) const {
  nlohmann::json saved = nlohmann::json::object();
  for (const auto& [key, file] : files_) {
    if (!file.binary || !file.binary->is_usable()) continue;
    for (const auto& [address, name] : file.symbols) saved[key]["symbols"].push_back({address, name});
    for (const auto& [address, frames] : file.frames)
      for (const Frame& frame : frames)
        saved[key]["frames"].push_back({address, frame.function, frame.file, frame.line});
  }
  if (!saved.empty())
    replace_private_file(saved_path(folder, run), saved.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void Symbols::fall_back_on(const std::filesystem::path& folder, uint64_t run) { unread_ = saved_path(folder, run); }

// It only ever adds names, so a file that is missing or damaged is no error.
void Symbols::read_saved() {
  if (!read_.insert(unread_).second) return;
  using Text = std::optional<std::string>;
  constexpr size_t kMostModules = 20'000;
  std::error_code error;
  const std::string text = std::filesystem::is_regular_file(unread_, error) ? read_if_there(unread_) : "";
  if (json_excess(text, kMostModules)) return;
  try {
    const auto saved = nlohmann::json::parse(text);
    for (const auto& [key, entries] : saved.items()) {
      File& file = files_[key];
      std::unordered_map<uint32_t, Stack> frames;
      for (const auto& row : entries.value("frames", nlohmann::json::array()))
        frames[row.at(0)].push_back(
            {row.at(1).get<Text>(), row.at(2).get<Text>(), row.at(3).get<std::optional<int>>()});
      for (const auto& row : entries.value("symbols", nlohmann::json::array()))
        file.symbols.try_emplace(row.at(0), row.at(1).get<Text>());
      file.frames.merge(frames);
    }
  } catch (const nlohmann::json::exception&) {
    return;
  }
}

}  // namespace gpuleak
