#include "cpython/loops/bytecode.h"

#include <climits>

#include "cpython/lines.h"

namespace gpuleak::cpython {
namespace {

using Instructions = std::span<Instruction>;

// A pure function of the compiler's.
std::atomic<int (*)(int opcode, int argument, int jumps)> stack_effect;

std::span<const uint8_t> bytes_in(const PythonLayout& layout, Object bytes) {
  return {reinterpret_cast<const uint8_t*>(bytes + layout.bytes_data), at<size_t>(bytes, layout.object_length)};
}

std::span<const uint8_t> units_of(const PythonLayout& layout, Object code) {
  if (layout.minor <= 10) return bytes_in(layout, at(code, layout.code_bytes));
  return {reinterpret_cast<const uint8_t*>(code + layout.code_bytecode), 2 * at<size_t>(code, layout.object_length)};
}

// Early releases of 3.12 and 3.13 have two bytes for each unit, and the first is 0. Later ones begin with the size of
// an entry.
uint8_t opcode_under_line(Object lines, ptrdiff_t place) {
  const auto entry = at<uint8_t>(lines, 0);
  return at<uint8_t>(lines, entry == 0 ? 2 * place : 1 + entry * place);
}

Opcode real_opcode(const PythonLayout& layout, Object code, uint8_t number, int place) {
  Opcode opcode = opcode_of(layout.minor, number);
  if (opcode.role != Role::monitored_line && opcode.role != Role::monitored_instruction) return opcode;
  std::atomic_thread_fence(std::memory_order_acquire);
  const Object tables = at(code, layout.code_monitoring);
  const Object lines = tables != nullptr ? at(tables, layout.monitoring_lines) : nullptr;
  const Object opcodes = tables != nullptr ? at(tables, layout.monitoring_opcodes) : nullptr;
  if (opcode.role == Role::monitored_line && lines != nullptr)
    opcode = opcode_of(layout.minor, opcode_under_line(lines, place));
  if (opcode.role == Role::monitored_instruction && opcodes != nullptr)
    opcode = opcode_of(layout.minor, at<uint8_t>(opcodes, place));
  return opcode;
}

bool link(Instruction& instruction, int after, int minor) {
  const int distance = minor == 9 ? instruction.argument / 2 : instruction.argument;
  instruction.next = after;
  switch (instruction.role) {
    case Role::unknown:
    case Role::monitored_line:
    case Role::monitored_instruction: return false;
    case Role::stop: instruction.next = kNowhere; break;
    case Role::jump_forward: instruction.next = kNowhere; [[fallthrough]];
    case Role::for_iter:
    case Role::branch_forward: instruction.target = after + distance; break;
    case Role::quiet_jump_back:
    case Role::jump_back: instruction.next = kNowhere; [[fallthrough]];
    case Role::branch_back: instruction.target = after - distance; break;
    case Role::jump_to: instruction.next = kNowhere; [[fallthrough]];
    case Role::branch_to: instruction.target = distance; break;
    default: break;
  }
  return true;
}

// Each entry is four numbers: its start, its length, its handler, and twice the depth plus whether an offset is pushed.
void link_handlers(std::span<const uint8_t> table, Instructions all) {
  size_t read = 0;
  const auto number = [&] {
    uint32_t value = 0;
    for (bool has_more = true; has_more && read < table.size(); ++read) {
      value = value << 6 | (table[read] & 63);
      has_more = (table[read] & 64) != 0;
    }
    return value;
  };
  while (read < table.size()) {
    const size_t start = number(), length = number(), handler = number(), depth = number();
    if (start + length > all.size() || handler >= all.size()) return;
    for (Instruction& instruction : all.subspan(start, length)) {
      instruction.handler = static_cast<int32_t>(handler);
      instruction.handler_depth = static_cast<int32_t>(depth / 2 + depth % 2 + 1);
    }
  }
}

// Returns whether every path to an instruction gives it the same depth.
bool find_depths(Instructions all) {
  bool agrees = true, goes_back = true;
  all[0].depth = 0;
  while (agrees && std::exchange(goes_back, false)) {
    for (int place = 0; place < std::ssize(all); ++place) {
      const Instruction& from = all[place];
      if (from.depth == kNowhere) continue;
      const auto reach = [&](int to, int64_t depth) {
        // A generator begins by dropping a value that no instruction pushed.
        depth = std::max<int64_t>(depth, 0);
        goes_back |= all[to].depth == kNowhere && to < place;
        agrees &= depth < INT16_MAX && (all[to].depth == kNowhere || all[to].depth == depth);
        all[to].depth = static_cast<int16_t>(depth);
      };
      const auto after = [&](int jumps) {
        return int64_t{from.depth} + stack_effect.load()(from.opcode, from.argument, jumps);
      };
      if (from.next != kNowhere) reach(from.next, after(0));
      if (from.target != kNowhere) reach(from.target, after(1));
      if (from.handler != kNowhere) reach(from.handler, from.handler_depth);
    }
  }
  return agrees;
}

}  // namespace

bool prepare_to_decode(const Module& interpreter) {
  stack_effect =
      reinterpret_cast<int (*)(int, int, int)>(interpreter.find_symbol("PyCompile_OpcodeStackEffectWithJump"));
  return stack_effect != nullptr;
}

bool decode(Object code, PageVector<Instruction>& instructions) {
  constexpr size_t kMostUnits = 1 << 16;
  const PythonLayout& layout = *python_runtime.layout;
  const auto units = units_of(layout, code);
  const int size = static_cast<int>(units.size() / 2);
  instructions.resize(0);
  if (size == 0 || units.size() / 2 > kMostUnits || !instructions.make_room(size)) return false;
  instructions.resize(size);
  const Instructions all(instructions.begin(), size);
  std::ranges::fill(all, Instruction{.next = kNowhere, .target = kNowhere, .handler = kNowhere, .depth = kNowhere});

  uint32_t prefix = 0;
  for (int place = 0; place < size;) {
    const Opcode opcode = real_opcode(layout, code, units[2UL * place], place);
    Instruction& instruction = all[place];
    instruction.opcode = opcode.plain;
    instruction.role = opcode.role;
    instruction.argument = static_cast<int32_t>((prefix << 8 | units[2UL * place + 1]) & (INT_MAX / 2));
    prefix = opcode.role == Role::extended_argument ? instruction.argument : 0;
    place += 1 + opcode.caches;
    if (!link(instruction, place, layout.minor) || instruction.target < kNowhere || instruction.target >= size)
      return false;
    if (instruction.next >= size) instruction.next = kNowhere;
  }
  if (layout.minor >= 11) link_handlers(bytes_in(layout, at(code, layout.code_handlers)), all);
  for_each_line(layout.minor, bytes_in(layout, at(code, layout.code_lines)), at<int>(code, layout.code_first_line),
                [&, place = 0](int end, int line) mutable {
                  for (; place < std::min(end / 2, size); ++place) all[place].line = std::max(line, 0);
                  return true;
                });
  if (!find_depths(all))
    for (Instruction& instruction : all) instruction.depth = kNowhere;
  return true;
}

}  // namespace gpuleak::cpython
