// The files that forms are written to.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpuleak {

// A file that no form may replace, and what it is: "the baseline".
struct KeptFile {
  std::filesystem::path path;
  std::string what;
};

// Every word of a command that could name a file.
std::vector<KeptFile> files_of_command(const std::vector<std::string>& command);

// Throws if `path` cannot be written, or if that would destroy something. `flag` is for messages.
void check_output(const char* flag, const std::filesystem::path& path, const std::vector<KeptFile>& kept);

// From now on, a write to a closed pipe or past a size limit fails and says why, and does not end this process.
void survive_failed_writes();

// False of stdout, a pipe or a device.
bool is_replaced(const std::filesystem::path& path);

// A file is replaced whole or not at all. "-" is stdout.
void write_output(const std::filesystem::path& path, std::string_view text);

void append_output(const std::filesystem::path& path, std::string_view text);

}  // namespace gpuleak
