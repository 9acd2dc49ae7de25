#pragma once

#include <set>
#include <string>
#include <vector>

namespace gpuleak {

// Leaves the program, its script or module, the names of options and variables, and numbers. `programs` are words that
// are known to have been run as programs.
std::vector<std::string> mask_arguments(const std::vector<std::string>& command,
                                        const std::set<std::string>& programs = {});

// A command's first word, where a process title or a whole command in quotes may stand.
std::string mask_program(const std::string& word);

// Any later word, by itself.
std::string mask_argument(const std::string& word, const std::string& previous = "");

}  // namespace gpuleak
