// All that the launcher does while the job runs: it waits, and passes on the signals that the job has not had.
#pragma once

#include "report/supervise/blocked_signals.h"
#include "report/supervise/witness.h"

namespace gpuleak {

// Returns the job's status as a shell gives it.
int relay_signals_until_exit(pid_t job, const BlockedSignals& signals, Witness& witness);

}  // namespace gpuleak
