#include "cpython/loops/shapes.h"

#include "cpython/cells.h"
#include "cpython/loops/iterators.h"

namespace gpuleak::cpython {
namespace {

using Instructions = std::span<Instruction>;

bool is_instruction(const Instruction& instruction) { return instruction.role != Role{}; }

// An `await` jumps back to itself, and is no loop of the source.
bool jumps_back(Instructions all, int place) {
  const Instruction& jump = all[place];
  if (jump.target == kNowhere || jump.target > place) return false;
  return jump.role != Role::quiet_jump_back || all[jump.target].line != jump.line;
}

// Marks what can be reached from `head` and leads back to it, without passing an instruction before it.
void mark_paths(Instructions all, int head, bool takes_backward_jumps, bool avoids_yields) {
  for (Instruction& instruction : all) instruction.is_reached = instruction.leads_back = false;
  all[head].is_reached = true;
  const auto may_go = [&](int from, int to) { return to > (takes_backward_jumps ? head : from); };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (int place = head; place < std::ssize(all); ++place) {
      const Instruction& from = all[place];
      if (!from.is_reached || (avoids_yields && from.role == Role::yield)) continue;
      for (const int to : {from.next, from.target, from.handler})
        if (may_go(place, to)) has_changed |= !std::exchange(all[to].is_reached, true) && to < place;
    }
  }
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (int place = static_cast<int>(all.size()) - 1; place >= head; --place) {
      Instruction& from = all[place];
      if (!from.is_reached || from.leads_back || (avoids_yields && from.role == Role::yield)) continue;
      from.leads_back = from.target == head && jumps_back(all, place);
      for (const int to : {from.next, from.target, from.handler})
        from.leads_back |= may_go(place, to) && all[to].leads_back;
      has_changed |= from.leads_back && takes_backward_jumps;
    }
  }
}

// Returns whether a loop begins at `head`, and then marks its instructions. From 3.12 a handler jumps back to the code
// after its `try`. That is no loop, because that code does not lead forward to the handler.
bool mark_loop(Instructions all, int head) {
  mark_paths(all, head, false, false);
  if (!all[head].leads_back) return false;
  mark_paths(all, head, true, false);
  return true;
}

int previous(Instructions all, int place) {
  while (--place >= 0 && !is_instruction(all[place])) continue;
  return place;
}

// From 3.12 a range's iterator forgets where it began. In `for i in range(5, n)` the first argument says.
int32_t origin_of(Object code, Instructions all, int head) {
  const PythonLayout& layout = *python_runtime.layout;
  const int call = previous(all, previous(all, head));
  if (layout.minor <= 11 || call < 0 || all[call].role != Role::call || all[call].argument < 2) return 0;
  // The last instruction to begin with no argument on the stack is the first of the first argument's.
  const int depth = all[call].depth - all[call].argument;
  int first = call;
  while (first >= 0 && all[first].depth > depth) first = previous(all, first);
  if (first < 0 || all[first].depth != depth) return LoopShape::kUnknown;
  for (int place = all[first].next; place != call; place = all[place].next)
    if (place == kNowhere || (place != all[first].next && all[place].depth <= depth + 1)) return LoopShape::kUnknown;
  if (all[first].role == Role::small_int) return all[first].argument;
  if (all[first].role != Role::constant) return LoopShape::kUnknown;
  Peek peek;
  const Object constant = peek.at(at(code, layout.code_literals), layout.tuple_first + 8L * all[first].argument);
  return static_cast<int32_t>(read_small_int(peek, constant).value_or(LoopShape::kUnknown));
}

int count_variables(const PythonLayout& layout, Object code) {
  const auto length = [&](int offset) { return at<int>(at(code, offset), layout.object_length); };
  if (layout.minor >= 11) return length(layout.code_slot_names);
  return at<int>(code, layout.code_local_count) + length(layout.code_free_names) + length(layout.code_cell_names);
}

void find_extent(Instructions all, LoopShape& loop, int exit) {
  loop.first_line = UINT32_MAX;
  for (int place = loop.head; place < std::ssize(all); ++place) {
    const Instruction& instruction = all[place];
    if (!instruction.leads_back || instruction.line == 0) continue;
    loop.first_line = std::min(loop.first_line, instruction.line);
    loop.last_line = std::max(loop.last_line, instruction.line);
  }
  const auto is_within = [&](int place) {
    return all[place].line >= loop.first_line && all[place].line <= loop.last_line;
  };
  // From 3.12 handlers come after the function's last instruction that is reached without an exception.
  loop.end = loop.head + 1;
  for (int place = loop.head; place < exit; ++place) {
    if (all[place].leads_back) loop.end = place + 1;
    const bool has_left = all[place].line != 0 && !is_within(place) && jumps_back(all, previous(all, loop.end));
    if (!loop.is_for && has_left && all[place].role == Role::stop) break;
  }
  // The body's last jump may have caches.
  while (loop.end < exit && !is_instruction(all[loop.end])) ++loop.end;
  for (int place = loop.end; place < std::ssize(all); ++place) {
    if (!is_within(place) || all[place].line == loop.first_line) continue;
    if (loop.cold_end == 0) loop.cold_begin = place;
    loop.cold_end = place + 1;
  }
}

// Its instructions are marked.
LoopShape shape_of_loop(Object code, Instructions all, int head) {
  const PythonLayout& layout = *python_runtime.layout;
  int test = head;
  while (all[test].role == Role::extended_argument && all[test].next != kNowhere) test = all[test].next;
  LoopShape loop{.head = head, .second_head = head, .slot = LoopShape::kUnknown};
  loop.is_for = all[test].role == Role::for_iter;
  find_extent(all, loop, loop.is_for ? all[test].target : static_cast<int>(all.size()));

  int yields = 0;
  for (int place = head; place < std::ssize(all); ++place) {
    const Instruction& from = all[place];
    if (!from.leads_back) continue;
    yields += from.role == Role::yield ? 1 : 0;
    const bool is_branch = from.next != kNowhere && from.target != kNowhere;
    const bool is_own_test = loop.is_for ? place == test : from.line == loop.first_line;
    if (is_branch && !is_own_test && loop.has_in_body(place))
      loop.can_break |= !all[from.next].leads_back || !all[from.target].leads_back;
  }
  // From 3.10 to 3.13 all that is left of `while True:` is an instruction that does nothing, just before the loop.
  const int before = previous(all, head);
  const bool follows_its_line = !loop.is_for && layout.minor >= 10 && layout.minor <= 13 && before >= 0 &&
                                all[before].role == Role::nothing && all[head].line == loop.first_line;
  if (follows_its_line && all[before].line != 0) loop.first_line = std::min(loop.first_line, all[before].line);
  loop.tests_first = loop.is_for || (all[head].line == loop.first_line && all[head].role != Role::nothing);
  if (loop.is_for && all[test].depth >= layout.slots_of_for) {
    loop.slot = count_variables(layout, code) + all[test].depth - layout.slots_of_for;
    loop.origin = origin_of(code, all, head);
  }
  if (yields == 1) {
    mark_paths(all, head, true, true);
    loop.yields_once = !all[head].leads_back;
  }
  return loop;
}

size_t find_loops(Object code, Instructions all, std::span<LoopShape> room) {
  size_t count = 0;
  for (int head = -1; count < room.size();) {
    int next_head = INT32_MAX;
    for (int place = head + 1; place < std::ssize(all); ++place)
      if (all[place].target > head && jumps_back(all, place)) next_head = std::min(next_head, all[place].target);
    if ((head = next_head) == INT32_MAX) break;
    if (!mark_loop(all, head)) continue;
    const LoopShape loop = shape_of_loop(code, all, head);
    if (loop.last_line == 0) continue;
    LoopShape* last = count != 0 ? &room[count - 1] : nullptr;
    if (last == nullptr || last->is_for || loop.is_for || last->first_line != loop.first_line || head > last->end) {
      room[count++] = loop;
      continue;
    }
    // `continue` goes to a `while`'s first test, and the end of its body to just after that.
    const int first_head = last->head;
    *last = loop.end >= last->end ? loop : *last;
    last->head = first_head;
    last->second_head = head;
    last->tests_first = false;
  }
  return count;
}

CodeShape describe(const PythonLayout& layout, Object code, uint64_t key) {
  std::array<char, 512> room;
  const std::string_view file(room.data(), read_text(layout, at(code, layout.code_file)).to_utf8(room));
  const PythonText text = read_text(layout, at(code, layout.code_name));
  const std::string_view name(text.data, text.length);
  const bool is_top_level = name == "<module>" || name.starts_with("<cell line"), is_cell = is_file_of_cell(file);
  // What a library compiles for a class, such as a dataclass's methods, has a file name like <string>.
  const bool is_users = !is_library_path(file), is_generated = file.starts_with("<") && file != "<stdin>";
  return {.key = key,
          .cell = is_cell && is_top_level ? hash_bytes(file.data(), file.size()) : 0,
          .first_line = is_top_level ? 1 : at<uint32_t>(code, layout.code_first_line),
          .is_users = is_users,
          .is_of_import = file.starts_with("<frozen importlib"),
          .can_be_handler = is_cell || (is_users && !is_top_level && !is_generated),
          .can_suspend = (at<uint32_t>(code, layout.code_flags) & kCodeCanSuspend) != 0};
}

}  // namespace

void Shapes::make_room() {
  if (loop_count_ + kMostLoopsInCode <= loops_.size()) return;
  codes_.fill({});
  loop_count_ = 0;
}

CodeShape Shapes::of(Object code) {
  const PythonLayout& layout = *python_runtime.layout;
  const uint64_t key = PythonFrame(&layout, nullptr, code, 0, false).hash();
  const auto ways = std::span(codes_).subspan(key % (kCodes / kWays) * kWays, kWays);
  if (const auto known = std::ranges::find(ways, key, &CodeShape::key); known != ways.end()) return *known;

  CodeShape shape = describe(layout, code, key);
  if (loop_count_ + kMostLoopsInCode > loops_.size()) return shape;
  shape.first_loop = loop_count_;
  if (!shape.is_of_import && decode(code, instructions_))
    shape.loop_count = find_loops(code, {instructions_.begin(), instructions_.size()},
                                  std::span(loops_).subspan(loop_count_, kMostLoopsInCode));
  loop_count_ += shape.loop_count;
  std::shift_right(ways.begin(), ways.end(), 1);
  return ways[0] = shape;
}

}  // namespace gpuleak::cpython
