// What was not seen of one process, and whether that rules out calling it clean.
#pragma once

#include "report/model/report.h"
#include "report/read/trace.h"

namespace gpuleak {

void add_blind_spots(Report& report, const Trace& trace);
void add_coverage_note(Report& report, const char* domain, const std::string& text);
void note_device_wide_meter(Report& report);

bool saw(const Trace& trace, Domain domain);
bool saw_gpu(const Trace& trace);
std::string process_text(const TraceHead& trace);  // "python (pid 4121)"

}  // namespace gpuleak
