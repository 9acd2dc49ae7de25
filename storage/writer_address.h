// Where a trace's writer process listens. A reader on the same host connects, and the writer hangs up once the file
// holds all that was recorded before. Nothing is sent either way.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>

#include "format/records.h"

namespace gpuleak {

struct WriterAddress : sockaddr_un {
  // An abstract name, which ends with the writer.
  explicit WriterAddress(const ProcessRecord& process) : sockaddr_un{AF_UNIX, {}} {
    std::snprintf(sun_path + 1, sizeof sun_path - 1, "gpuleak-%d-%lx", process.pid, process.started_unix_ns);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(this); }
};

}  // namespace gpuleak
