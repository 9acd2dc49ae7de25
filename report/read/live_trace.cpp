#include "report/read/live_trace.h"

#include "report/model/words.h"
#include "storage/writer_address.h"

namespace gpuleak {

bool catch_up_with_writer(const TraceHead& trace) {
  if (!trace.process) return false;
  const Descriptor writer(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 5};
  for (const int which : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(writer.get(), SOL_SOCKET, which, &patience, sizeof patience);
  const WriterAddress address(*trace.process);
  if (connect(writer.get(), address.get(), sizeof address) != 0) return false;
  char nothing = 0;
  writer.read(&nothing, 1);
  return true;
}

bool has_open(int pid, std::string_view part_of_name) {
  std::error_code error;
  std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid), error);
  for (std::error_code ignored; !error && entry != end(entry); entry.increment(error)) {
    const std::string name = std::filesystem::read_symlink(*entry, ignored).filename();
    if (name.ends_with(kTraceSuffix) && name.find(part_of_name) != name.npos) return true;
  }
  return false;
}

}  // namespace gpuleak
