#include "runtime/record/messages.h"

#include <poll.h>

#include <cstdarg>
#include <cstdio>

#include "storage/trace_file.h"
#include "support/signals.h"

namespace gpuleak {
namespace {

std::optional<FileIdentity> first_stderr;

}  // namespace

void remember_stderr() {
  if (struct stat status; fstat(STDERR_FILENO, &status) == 0) first_stderr = FileIdentity::of(status);
}

void tell_user(const char* format, ...) {
  const SignalsDeferred deferred;
  // A pipe that polls as writable takes this much without blocking.
  PageVector<char> text;
  pollfd stream{STDERR_FILENO, POLLOUT};
  const timespec at_once{};
  if (!text.make_room(PIPE_BUF) || !first_stderr || !first_stderr->is_behind(STDERR_FILENO) ||
      syscall(SYS_ppoll, &stream, 1, &at_once, nullptr, 0) == 0)
    return;
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text.begin(), PIPE_BUF, format, arguments);
  va_end(arguments);
  if (syscall(SYS_write, STDERR_FILENO, text.begin(), std::strlen(text.begin())) < 0)
    SignalsDeferred::withdraw_for(errno);
}

}  // namespace gpuleak
