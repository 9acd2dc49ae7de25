#include "report/symbols/source_line.h"

#include <sys/stat.h>

#include <fstream>
#include <sstream>

#include "report/model/mask_source.h"

namespace gpuleak {
namespace {

std::string shown_line(const std::string& line) {
  constexpr size_t kLongestLine = 200;
  return line.substr(std::min(line.find_first_not_of(" \t\xef\xbb\xbf"), line.size()), kLongestLine);
}

// The lines before tell whether this one begins inside a string.
void read_source(Culprit& culprit, std::istream& lines) {
  std::string text;
  int number = culprit.line.value_or(0);
  for (std::string line; number > 0 && std::getline(lines, line); --number) text.append("\n").append(line);
  text.erase(text.find_last_not_of(" \t\r") + 1);
  if (number != 0 || text.empty() || text.ends_with('\n')) return;
  culprit.source = shown_line(text.substr(text.rfind('\n') + 1));
  culprit.masked_source = shown_line(mask_source(text, culprit.file.value_or("")));
}

}  // namespace

Culprit with_source(Culprit culprit, uint64_t written_before_unix_ns) {
  constexpr off_t kLargestSource = 16 << 20;
  if (struct stat status{}; !culprit.file || !culprit.line || stat(culprit.file->c_str(), &status) != 0 ||
                            !S_ISREG(status.st_mode) || status.st_size > kLargestSource ||
                            status.st_mtim.tv_sec * 1'000'000'000ULL + status.st_mtim.tv_nsec > written_before_unix_ns)
    return culprit;
  std::ifstream file(*culprit.file);
  read_source(culprit, file);
  return culprit;
}

Culprit with_source_of_cell(Culprit culprit, const std::string& text) {
  std::istringstream lines(text);
  read_source(culprit, lines);
  return culprit;
}

}  // namespace gpuleak
