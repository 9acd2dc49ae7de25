#include "report/read/files.h"

#include <cstring>

#include "report/model/words.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

constexpr size_t kLargestFile = 256 << 20;

// Returns 0 or an errno.
int read_into(std::string& text, const std::filesystem::path& path) {
  const Descriptor file(path.c_str(), O_RDONLY);
  if (!file) return errno;
  std::array<char, 1 << 16> buffer;
  for (ssize_t size = 0; (size = read(file.get(), buffer.data(), buffer.size())) != 0;
       text.append(buffer.data(), size)) {
    if (size < 0) return errno;
    if (text.size() >= kLargestFile) return EFBIG;
  }
  return 0;
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::string text;
  if (const int error = read_into(text, path))
    throw UserError("cannot read {}: {}", path.string(), error == EFBIG ? "it is over 256 MiB" : std::strerror(error));
  return text;
}

std::string read_if_there(const std::filesystem::path& path) {
  std::string text;
  return read_into(text, path) == 0 ? text : "";
}

bool replace_private_file(const std::filesystem::path& path, std::string_view text) {
  const std::string spare = path.string() + ".new";
  const Descriptor file(spare.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return false;
  if (write(file.get(), text.data(), text.size()) == std::ssize(text) && rename(spare.c_str(), path.c_str()) == 0)
    return true;
  unlink(spare.c_str());
  return false;
}

}  // namespace gpuleak
