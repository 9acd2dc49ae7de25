// A stack is walked once to hash it, and a second time only if that hash is new. So the usual capture needs no
// buffer, which a thread with a small stack could not spare.
#include "runtime/stacks/capture.h"

#include "runtime/process/identity.h"
#include "runtime/record/recorder.h"
#include "runtime/stacks/native_walker.h"
#include "runtime/stacks/python_walker.h"

namespace gpuleak {
namespace {

template <class Visitor>
[[gnu::noinline]] void walk(Visitor& visitor) {
  NativeWalker native;
  size_t count = 0;
  for (uintptr_t pc = 0; (pc = native.next()) != 0;) {
    if (++count > kMaxNativeFrames) {
      visitor.truncated();
      break;
    }
    if (!is_our_address(pc)) visitor.native(pc);
  }
  PythonWalker python;
  count = 0;
  for (PythonFrame frame; python.next(frame);) {
    if (++count > kMaxPythonFrames) return visitor.truncated();
    visitor.python(frame);
  }
}

struct Hasher {
  uint64_t hash;

  void native(uintptr_t pc) { hash = mix(hash, pc); }
  void python(const PythonFrame& frame) { hash = mix(hash, frame.hash()); }
  void truncated() { hash = mix(hash, 1); }
};

class Describer {
 public:
  bool begin(const char* call, const void* real) {
    if (!frames_.make_room(kMaxNativeFrames + kMaxPythonFrames + 4) || !text_.make_room(4 * sizeof(Path))) return false;
    frames_.push({});  // its second half becomes the StackRecord
    const auto library = module_at(reinterpret_cast<uintptr_t>(real));
    text_.resize(sizeof(FunctionRecord));
    append(library ? library->path() : "");
    append(call);
    frames_.push({define_text(RecordType::function), 0, FrameKind::call});
    return true;
  }

  void native(uintptr_t pc) {
    if (!module_ || !module_->contains(pc)) {
      module_ = module_at(pc);
      module_id_ = module_ ? define_module(*module_) : 0;
    }
    frames_.push({module_id_, module_ ? static_cast<uint32_t>(pc - module_->bias()) : 0, FrameKind::native});
  }

  void python(const PythonFrame& frame) {
    text_.resize(sizeof(FunctionRecord));
    if (!frame.append_names(text_)) return;
    frames_.push({define_text(RecordType::function), frame.line(),
                  frame.is_entry() ? FrameKind::python_entry : FrameKind::python});
  }

  void truncated() { frames_.push({0, 0, FrameKind::truncated}); }

  uint64_t finish() {
    const auto frames = std::as_writable_bytes(std::span(frames_.begin(), frames_.size()));
    return define_by_content(RecordType::stack, frames.subspan(sizeof(FrameRecord) - sizeof(StackRecord)));
  }

 private:
  static uint64_t define_by_content(RecordType type, std::span<std::byte> payload) {
    const uint64_t id = hash_bytes(payload.data() + sizeof id, payload.size() - sizeof id, static_cast<uint64_t>(type));
    std::memcpy(payload.data(), &id, sizeof id);
    define(type, payload);
    return id;
  }

  uint64_t define_text(RecordType type) {
    return define_by_content(type, std::as_writable_bytes(std::span(text_.begin(), text_.size())));
  }

  void append(std::string_view text) {
    text_.resize(text_.size() + text.copy(text_.end(), sizeof(Path)));
    text_.push('\0');
  }

  uint64_t define_module(const Module& module) {
    ModuleRecord record{};
    const auto build_id = module.build_id();
    record.build_id_size = std::min(build_id.size(), record.build_id.size());
    std::copy_n(build_id.begin(), record.build_id_size, record.build_id.begin());
    std::memcpy(text_.begin(), &record, sizeof record);
    text_.resize(sizeof record);
    if (module.path()[0] == '\0') {
      append_program_path(text_);
    } else {
      append_library_path(text_, module);
    }
    return define_text(RecordType::module);
  }

  PageVector<FrameRecord> frames_;
  PageVector<char> text_;
  std::optional<Module> module_;
  uint64_t module_id_ = 0;
};

[[gnu::noinline]] uint64_t describe_stack(const char* call, const void* real) {
  Describer describer;
  if (!describer.begin(call, real)) return 0;
  walk(describer);
  return describer.finish();
}

}  // namespace

uint64_t capture_stack(const char* call, const void* real) {
  Hasher hasher{mix(mix(0, address_generation()), reinterpret_cast<uintptr_t>(call))};
  walk(hasher);
  if (const uint64_t id = stack_ids().find(hasher.hash)) return id;
  const uint64_t id = describe_stack(call, real);
  if (id != 0) stack_ids().remember(hasher.hash, id);
  return id;
}

}  // namespace gpuleak
