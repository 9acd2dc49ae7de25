#include "runtime/stacks/python_walker.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/record/recorder.h"
#include "runtime/stacks/python_lines.h"
#include "runtime/support/hash.h"

namespace gpuleak {
namespace {

constexpr size_t kLongestName = 1024;
constexpr uint8_t kOwnedByGenerator = 1, kFirstShimOwner = 3;

// Any thread may fill this in, and all write the same values.
struct Interpreter {
  std::atomic<const PythonLayout*> layout;
  std::atomic<const char* (*)()> thread_state;
  std::atomic<int (*)()> is_finalizing;
  std::atomic<const void*> code_type;
  std::atomic<uint64_t> found_in;  // 1 + the address generation
} interpreter;

template <class T>
T field(const char* object, unsigned offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}
const char* pointer(const char* object, unsigned offset) { return field<const char*>(object, offset); }

struct Text {
  const char* data = "";
  size_t length = 0;
  unsigned width = 1;
};

Text read_text(const PythonLayout& layout, const char* object) {
  const uint32_t state = field<uint32_t>(object, layout.text_state()) >> layout.text_kind_bit;
  const unsigned width = state & 7;
  const bool compact = (state & 8) != 0, ascii = (state & 16) != 0;
  if (width != 1 && width != 2 && width != 4) return {};
  // An instance of a subclass of str keeps its characters elsewhere.
  const char* data =
      compact ? object + (ascii ? layout.ascii_text : layout.wide_text) : pointer(object, layout.wide_text);
  return {data, std::min(field<size_t>(object, layout.object_length()), kLongestName), width};
}

void append_utf8(PageVector<char>& out, const Text& text) {
  for (size_t at = 0; at < text.length; ++at) {
    uint32_t letter = 0;
    std::memcpy(&letter, text.data + at * text.width, text.width);
    // Python smuggles a file name's undecodable bytes through as these surrogates.
    const bool raw_byte = letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff);
    const int more = raw_byte ? 0 : letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    out.push(static_cast<char>(more == 0 ? letter : 0xff80U >> more | letter >> (6 * more)));
    for (int left = more - 1; left >= 0; --left) out.push(static_cast<char>(0x80 | ((letter >> (6 * left)) & 0x3f)));
  }
  out.push('\0');
}

std::span<const uint8_t> line_table(const PythonLayout& layout, const char* code) {
  const char* table = pointer(code, layout.code_lines);
  return {reinterpret_cast<const uint8_t*>(table + layout.bytes_data()), field<size_t>(table, layout.object_length())};
}

const PythonLayout* find_layout(const Module& module, std::string_view version) {
  // Layouts move until a version's first release candidate, and a build that traces references widens every object.
  if (!version.starts_with("3.") || version.find_first_of("ab") != version.npos) return nullptr;
  const int minor = std::atoi(version.data() + 2);
  // From 3.13 such a build keeps its list elsewhere, and from 3.14 every build has this function.
  if (minor < 13 && module.find_symbol("_Py_ForgetReference") != nullptr) return nullptr;
  const auto* debug_offsets = static_cast<const uint64_t*>(module.find_symbol("_PyRuntime"));
  const bool free_threaded = minor >= 13 && debug_offsets != nullptr && debug_offsets[2] != 0;
  for (const PythonLayout& layout : kPythonLayouts)
    if (layout.minor == minor && layout.free_threaded == free_threaded) return &layout;
  return nullptr;
}

}  // namespace

void look_for_python(const Module& module) {
  const uint64_t generation = address_generation() + 1;
  if (interpreter.found_in == generation) return;
  const auto get_version = reinterpret_cast<const char* (*)()>(module.find_symbol("Py_GetVersion"));
  if (get_version == nullptr) return;
  const char* banner = get_version();
  const std::string_view version(banner, std::strcspn(banner, " "));

  void* is_finalizing = module.find_symbol("Py_IsFinalizing");
  if (is_finalizing == nullptr) is_finalizing = module.find_symbol("_Py_IsFinalizing");
  interpreter.is_finalizing = reinterpret_cast<int (*)()>(is_finalizing);
  interpreter.thread_state = reinterpret_cast<const char* (*)()>(module.find_symbol("PyGILState_GetThisThreadState"));
  interpreter.code_type = module.find_symbol("PyCode_Type");
  const bool usable = is_finalizing != nullptr && interpreter.thread_state != nullptr;
  interpreter.layout = usable ? find_layout(module, version) : nullptr;
  interpreter.found_in = generation;
  note(NoteCode::python_version, version);
  if (interpreter.layout == nullptr) note(NoteCode::unknown_python, version);
}

PythonWalker::PythonWalker() {
  if (interpreter.found_in != address_generation() + 1 || (layout_ = interpreter.layout) == nullptr) return;
  // Daemon threads keep a pointer to their state after finalisation has freed it.
  if (interpreter.is_finalizing.load()() != 0) return;
  const char* thread = interpreter.thread_state.load()();
  if (thread == nullptr) return;
  frame_ = pointer(thread, layout_->thread_frame);
  if (frame_ != nullptr && layout_->cframe_frame >= 0) frame_ = pointer(frame_, layout_->cframe_frame);
}

bool PythonWalker::is_shim(const char* frame) const {
  return layout_->minor >= 12 && field<uint8_t>(frame, layout_->frame_owner) >= kFirstShimOwner;
}

int PythonWalker::instruction_offset(const char* frame, const char* code) const {
  if (layout_->minor <= 10) return field<int>(frame, layout_->frame_instruction) * (layout_->minor == 10 ? 2 : 1);
  const char* bytecode = code + layout_->code_bytecode;
  if (layout_->free_threaded && layout_->minor >= 14) {  // each thread runs its own copy
    constexpr unsigned kFrameCopyIndex = 72, kCodeCopies = 224;
    bytecode = pointer(pointer(code, kCodeCopies), 8 + 8 * field<int32_t>(frame, kFrameCopyIndex));
  }
  return static_cast<int>(pointer(frame, layout_->frame_instruction) - bytecode);
}

bool PythonWalker::next(PythonFrame& out) {
  while (frame_ != nullptr) {
    const char* frame = std::exchange(frame_, pointer(frame_, layout_->frame_previous));
    if (is_shim(frame)) continue;
    const auto* code = reinterpret_cast<const char*>(field<uintptr_t>(frame, layout_->frame_code) & ~uintptr_t{3});
    if (code == nullptr || pointer(code, layout_->object_type()) != interpreter.code_type) continue;
    const int offset = instruction_offset(frame, code);
    if (layout_->minor >= 11 && field<uint8_t>(frame, layout_->frame_owner) != kOwnedByGenerator &&
        offset < 2 * field<int>(code, layout_->code_first_traceable))
      continue;  // not started yet

    constexpr unsigned kIsEntryIn311 = 68;
    const bool is_entry = layout_->minor <= 10 || frame_ == nullptr || is_shim(frame_) ||
                          (layout_->minor == 11 && field<bool>(frame, kIsEntryIn311));
    out = PythonFrame(layout_, code, offset, is_entry);
    return true;
  }
  return false;
}

uint64_t PythonFrame::hash() const {
  constexpr size_t kTableSample = 64;
  const Text file = read_text(*layout_, pointer(code_, layout_->code_file));
  const Text name = read_text(*layout_, pointer(code_, layout_->code_name()));
  const auto table = line_table(*layout_, code_);
  uint64_t hash =
      mix(0, uint64_t{field<uint32_t>(code_, layout_->code_first_line)} << 32 | static_cast<uint32_t>(offset_));
  hash = mix(hash, 2 * table.size() + (is_entry_ ? 1 : 0));
  hash = mix(hash, hash_bytes(file.data, file.length * file.width));
  hash = mix(hash, hash_bytes(name.data, name.length * name.width));
  return mix(hash, hash_bytes(table.data(), std::min(table.size(), kTableSample)));
}

uint32_t PythonFrame::line() const {
  return python_line(layout_->minor, line_table(*layout_, code_), field<int>(code_, layout_->code_first_line), offset_);
}

bool PythonFrame::append_names(PageVector<char>& text) const {
  if (!text.make_room(2 * (4 * kLongestName + 1))) return false;
  append_utf8(text, read_text(*layout_, pointer(code_, layout_->code_file)));
  append_utf8(text, read_text(*layout_, pointer(code_, layout_->code_name())));
  return true;
}

}  // namespace gpuleak
