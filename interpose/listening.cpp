// A process that listens on a socket is a server, whose loops have no planned end.
#include <sys/socket.h>

#include "interpose/hook/next.h"
#include "runtime/record/recorder.h"

namespace gpuleak {
namespace {

constinit Next<int(int, int)> next_listen("listen");

}  // namespace

#pragma GCC visibility push(default)
extern "C" int listen(int socket, int backlog) noexcept {
  const int result = next_listen.get()(socket, backlog);
  if (result == 0 && !is_in_hook()) {
    const OwnWork own_work;
    note(NoteCode::listens, "");
  }
  return result;
}
#pragma GCC visibility pop

}  // namespace gpuleak
