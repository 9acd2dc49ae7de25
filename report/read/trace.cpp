#include "report/read/trace.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "report/model/words.h"
#include "report/read/job.h"
#include "report/read/live_trace.h"
#include "report/read/trace_parser.h"
#include "support/system.h"

namespace gpuleak {
namespace {

constexpr int kToRead = O_RDONLY | O_NONBLOCK;

class MappedFile {
 public:
  MappedFile(const Descriptor& file, const std::filesystem::path& path) {
    struct stat status {};
    // A running writer appends before it commits, so the size is taken after the header is. A read that meets the
    // header being rewritten can be torn, and the next one is not.
    for (int tries = 0; file && tries < 3 && (tries == 0 || !Commit::unpack(header_.commit, header_.version)); ++tries)
      header_size_ = std::max<ssize_t>(0, pread(file.get(), &header_, sizeof header_, 0));
    if (!file || fstat(file.get(), &status) != 0 ||
        (status.st_size != 0 &&
         (base_ = mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0)) == MAP_FAILED))
      throw UserError("cannot read {}: {}", path.string(), std::strerror(errno));
    size_ = status.st_size;
    inode_ = status.st_ino;
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { unmap_pages(base_, size_); }

  Bytes header() const { return bytes_of(header_).first(header_size_); }
  Bytes contents() const { return {static_cast<const std::byte*>(base_), size_}; }
  ino_t inode() const { return inode_; }

 private:
  FileHeader header_;
  size_t header_size_ = 0;
  void* base_ = nullptr;
  size_t size_ = 0;
  ino_t inode_ = 0;
};

}  // namespace

std::vector<FrameRecord> Trace::frames_of(uint64_t stack) const {
  constexpr size_t kMostSteps = 1024;  // a damaged trace could refer in a circle
  std::vector<FrameRecord> frames, pending{{stack, 0, FrameKind::more}};
  for (size_t step = 0; !pending.empty() && step < kMostSteps; ++step) {
    const FrameRecord frame = pending.back();
    pending.pop_back();
    if (frame.kind != FrameKind::more) {
      frames.push_back(frame);
    } else if (const auto part = stacks.find(frame.unit);
               part != stacks.end() && pending.size() + part->second.size() <= kMostSteps) {
      pending.insert(pending.end(), part->second.rbegin(), part->second.rend());
    }
  }
  return frames;
}

TraceHead read_trace_head(const std::filesystem::path& path) {
  TraceHead head{path};
  const MappedFile file(Descriptor(path.c_str(), kToRead), path);
  if (file.contents().size() < sizeof(FileHeader)) return head;
  if (const auto first = RecordCursor(file.contents().subspan(sizeof(FileHeader))).next()) read_process(head, *first);
  return head;
}

TraceFollower::TraceFollower(std::filesystem::path path, const Window& window)
    : path_(std::move(path)), window_(window) {}
TraceFollower::~TraceFollower() = default;

Trace& TraceFollower::read() {
  constexpr size_t kFewStacks = 1 << 16;
  const bool has_writer = catch_up_with_writer(read_trace_head(path_));
  auto descriptor = std::make_unique<Descriptor>(path_.c_str(), kToRead);
  const MappedFile file(*descriptor, path_);
  bool goes_on = parser_ != nullptr;
  if (goes_on) {
    const MappedFile old(*descriptor_, path_);
    if (old.inode() != file.inode()) {
      // A fold drops the stacks that are no longer used, and only starting again does that here.
      goes_on =
          parser_->can_go_on(old.contents().size()) && parser_->trace.stacks.size() < kFewStacks + 2 * first_stacks_;
      if (goes_on) parser_->parse(old.header(), old.contents());
      goes_on = goes_on && parser_->move_to(old.contents(), file.contents());
    }
  }
  goes_on = goes_on && parser_->can_go_on(file.contents().size());
  if (!goes_on) parser_ = std::make_unique<TraceParser>(path_, window_);
  descriptor_ = std::move(descriptor);
  parser_->parse(file.header(), file.contents());
  Trace& trace = parser_->trace;
  if (!goes_on) first_stacks_ = trace.stacks.size();
  trace.is_running =
      trace.process && trace.ledger->totals().exited == 0 &&
      (trace.is_buffered ? has_writer
                         : trace.host == this_host() && has_open(trace.process->pid, path_.filename().native()));
  return trace;
}

void TraceFollower::restart_at(uint64_t unix_ns) {
  window_.from = unix_ns;
  if (parser_) parser_->restart_at(unix_ns);
}

Trace read_trace(const std::filesystem::path& path, const Window& window) {
  return std::move(TraceFollower(path, window).read());
}

void parse_trace(Trace& trace, Bytes file, const Window& window) {
  TraceParser parser(trace.path, window);
  parser.parse(file, file);
  trace = std::move(parser.trace);
}

}  // namespace gpuleak
