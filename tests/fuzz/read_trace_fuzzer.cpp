// libFuzzer's way into the trace reader and the judge. scripts/fuzz builds it, and runs it in an empty folder.
#include <algorithm>
#include <fstream>

#include "report/findings/job_report.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

// Mends the header and the checksums, which would otherwise stop nearly every mutation.
void reseal(std::vector<std::byte>& file) {
  if (file.size() < sizeof(FileHeader)) return;
  size_t at = sizeof(FileHeader);
  for (RecordHeader header; at + sizeof header <= file.size(); at += record_length(header.size())) {
    std::memcpy(&header, &file[at], sizeof header);
    if (record_length(header.size()) > file.size() - at) break;
    const auto payload = std::span(file).subspan(at + sizeof header, header.size());
    // Keeps the judge from opening files outside the folder.
    if (header.type() <= RecordType::function && payload.size() > sizeof(uint64_t))
      std::ranges::replace(payload.subspan(sizeof(uint64_t)), std::byte{'/'}, std::byte{'_'});
    header = RecordHeader::of(header.type(), payload);
    std::memcpy(&file[at], &header, sizeof header);
  }
  const FileHeader header{.commit = Commit{at}.pack()};
  std::memcpy(file.data(), &header, sizeof header);
}

void read_and_judge(std::vector<std::byte> file) {
  // The judge maps its file, where a sanitizer sees no bounds, so the reader also gets it on the heap.
  Trace raw, resealed;
  try {
    parse_trace(raw, file, {});
  } catch (const UserError&) {
    return;  // a newer format
  }
  reseal(file);
  parse_trace(resealed, file, {});

  const char* path = "input.gpuleak";
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(file.data()), static_cast<std::streamsize>(file.size()));
  Symbols symbols;
  const Report report = judge_job(find_job({path}), symbols);
  std::filesystem::remove(path);
  if (!resealed.damage.empty() && report.gaps.empty()) std::abort();
}

}  // namespace
}  // namespace gpuleak

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto bytes = std::as_bytes(std::span(data, size));
  gpuleak::read_and_judge({bytes.begin(), bytes.end()});
  return 0;
}
