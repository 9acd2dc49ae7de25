#pragma once

#include <filesystem>
#include <string>

namespace gpuleak {

// Throws if the file cannot be read, or is over 256 MiB.
std::string read_file(const std::filesystem::path& path);

// Empty if the file cannot be read, as when a process has just ended.
std::string read_if_there(const std::filesystem::path& path);

// Readable by its owner alone, whole or not at all, and never through a symlink.
bool replace_private_file(const std::filesystem::path& path, std::string_view text);

}  // namespace gpuleak
