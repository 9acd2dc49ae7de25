// Lines of `leak:PATTERN`, as LeakSanitizer reads them.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

// `name` is the file's, for messages. Throws on a bad line.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& name);

// A pattern matches anywhere unless anchored with ^ or $, and * matches any run of characters.
bool matches_pattern(std::string_view pattern, std::string_view text);

// Takes out the errors and warnings that match, and counts them.
void suppress(Report& report, std::vector<Suppression> suppressions);

}  // namespace gpuleak
