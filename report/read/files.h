#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace gpuleak {

// Throws if the file cannot be read, or is over 256 MiB.
std::string read_file(const std::filesystem::path& path);

// Empty if the file cannot be read, as when a process has just ended.
std::string read_if_there(const std::filesystem::path& path);

// Of the environment; empty if it is not set.
const char* variable(const char* name);

// 0 if there is no such file.
uint64_t modified_unix_ns(const std::filesystem::path& path);

enum class Durability { cached, synced };

// Whole or not at all, and never through a symlink. Returns 0 or an errno.
int replace_file(const std::filesystem::path& path, std::string_view text, mode_t mode, Durability durability);

// Readable by its owner alone.
bool replace_private_file(const std::filesystem::path& path, std::string_view text);

}  // namespace gpuleak
