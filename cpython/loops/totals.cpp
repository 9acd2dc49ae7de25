#include "cpython/loops/totals.h"

#include "runtime/record/recorder.h"

namespace gpuleak::cpython {

bool LoopTotal::is_due() const {
  constexpr uint64_t kMostEventsBetween = 4096;
  return unwritten >= step() || (unwritten != 0 && newest_sequence() - written_at >= kMostEventsBetween);
}

void LoopTotal::write(uint64_t round, uint64_t planned, bool has_ended) {
  if (stack == 0) return;
  record({.stack = stack,
          .count = std::exchange(unwritten, 0),
          .op = Op::iterate,
          .round = round,
          .planned = planned,
          .last_line = last_line,
          .loop = kind,
          .has_ended = has_ended,
          .is_exact = is_exact()});
  written_at = newest_sequence();
}

LoopTotal& LoopTotals::of(uint64_t key) {
  auto& ways = sets_[key % sets_.size()];
  if (const auto known = std::ranges::find(ways, key, &LoopTotal::key); known != ways.end()) return *known;
  LoopTotal& least = *std::ranges::min_element(
      ways, {}, [](const LoopTotal& total) { return std::tuple(total.key != 0, !total.is_minor, total.count); });
  if (least.unwritten != 0) least.write(0, 0, least.kind == LoopKind::statement);
  return least = {.key = key};
}

void LoopTotals::write_all() {
  for (auto& ways : sets_)
    for (LoopTotal& total : ways)
      if (total.unwritten != 0) total.write(0, 0, total.kind == LoopKind::statement);
}

}  // namespace gpuleak::cpython
