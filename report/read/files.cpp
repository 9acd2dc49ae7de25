#include "report/read/files.h"

#include <sys/stat.h>

#include <cstring>

#include "report/model/words.h"
#include "support/system.h"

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

int write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t size = write(file, text.data(), text.size());
    if (size < 0) return errno;
    text.remove_prefix(size);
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

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

uint64_t modified_unix_ns(const std::filesystem::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec : 0;
}

int replace_file(const std::filesystem::path& path, std::string_view text, mode_t mode, Durability durability) {
  std::string spare = path.parent_path() / ".gpuleak-XXXXXX";
  const int file = mkostemp(spare.data(), O_CLOEXEC);
  if (file < 0) return errno;
  fchmod(file, mode);  // some file systems have no modes
  int error = write_all(file, text);
  if (error == 0 && durability == Durability::synced && fsync(file) != 0 && errno != EINVAL) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  if (error == 0 && rename(spare.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(spare.c_str());
  return error;
}

bool replace_private_file(const std::filesystem::path& path, std::string_view text) {
  return replace_file(path, text, S_IRUSR | S_IWUSR, Durability::cached) == 0;
}

}  // namespace gpuleak
