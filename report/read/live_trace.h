// A trace whose process may still run on this host.
#pragma once

#include "report/read/trace.h"

namespace gpuleak {

// Has its writer process, if there is one, bring the file up to date. Returns whether there was one.
bool catch_up_with_writer(const TraceHead& trace);

// Whether the process has a trace open with this in its name, as one does that writes its trace itself.
bool has_open(int pid, std::string_view part_of_name);

}  // namespace gpuleak
