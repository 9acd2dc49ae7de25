#pragma once

namespace gpuleak {

// Records what only the process itself can know of its host memory, within a small share of the time. It runs on the
// program's own threads, between allocations, so that no process gets an extra thread for it.
void read_host_meters_if_due();

}  // namespace gpuleak
