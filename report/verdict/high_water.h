// Recognises a pool or a buffer that steps up whenever a request sets a record, and keeps what it took.
#pragma once

#include "report/model/report.h"
#include "report/verdict/timeline.h"

namespace gpuleak {

// The steps, or nothing if `bytes` is not such a series.
std::vector<RecordRequest> high_water_steps(const Series& bytes, const Timeline& timeline);

}  // namespace gpuleak
