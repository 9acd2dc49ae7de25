// A report that is small, and safe to attach to a public ticket.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

// The values of options and variables that name a secret, passwords in URLs, and well-known kinds of token.
std::vector<std::string> mask_secrets(std::vector<std::string> words);

// With secrets masked, the home folder as ~, and less of the notes.
Report shareable(Report report);

}  // namespace gpuleak
