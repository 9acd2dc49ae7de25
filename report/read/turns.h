#pragma once

#include "report/model/report.h"
#include "report/read/trace.h"

namespace gpuleak {

// The latest few hundred times that a thread held a GL context. A checkpoint keeps none of them.
std::vector<Turn> read_turns(const Trace& trace);

}  // namespace gpuleak
