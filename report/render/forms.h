// The forms besides text and JSON. In each, what came from the traced program stays text.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

// Fits a GitHub comment.
std::string to_markdown(const Report& report);
std::string to_junit(const Report& report);
std::string to_html(const Report& report);
std::string to_prometheus(const Report& report);
std::string to_pprof(const Report& report);

// For a page that is loaded again and again, and so cannot keep what its reader unfolded.
std::string to_unfolded_html(const Report& report);

// A line for each growing stack, outermost frame first: in bytes, or in objects if no finding has bytes.
std::string to_folded(const Report& report);

// Workflow commands that mark each culprit's line, with paths relative to `workspace`.
std::string to_github_annotations(const Report& report, const std::string& workspace);

}  // namespace gpuleak
