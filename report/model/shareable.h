// A report that is safe to attach to a public ticket, and small.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

// With arguments and string literals masked, and the home folder as ~.
Report masked(Report report);

std::string hide_home(std::string text);

// The culprit's line as a masked report has it, whether or not this one is.
std::optional<std::string> masked_source(const Culprit& culprit);

// With less of the notes.
Report abridged(Report report);

}  // namespace gpuleak
