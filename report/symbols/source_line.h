#pragma once

#include "report/model/report.h"

namespace gpuleak {

// With the text of its line, unless the file has changed since then. The text is only ever shown, and never judged.
Culprit with_source(Culprit culprit, uint64_t written_before_unix_ns);

Culprit with_source_of_cell(Culprit culprit, const std::string& text);

}  // namespace gpuleak
