#include "report/growth/floor.h"

namespace gpuleak {

Floor floor_of(const Series& series, size_t limit) {
  size_t count = series.empty() ? 0 : std::min(limit, series.size() - 1) + 1;
  while (count > 0 && series[count - 1].acquires == 0) --count;
  Floor floor{std::vector<double>(count), series.empty() ? 0 : series[0].low};
  if (count == 0) return floor;

  const size_t cut = count - 1;
  double largest_temporary = 0, largest_rise = 0;
  for (size_t slot = cut; slot-- > 0;) {
    const double later = slot + 1 == cut ? series[slot].last : std::min(series[slot + 1].low, floor.levels[slot + 1]);
    floor.levels[slot] = std::min(series[slot].last, later);
    largest_temporary = std::max(largest_temporary, series[slot].high - floor.levels[slot]);
    if (slot + 1 < cut) largest_rise = std::max(largest_rise, floor.levels[slot + 1] - floor.levels[slot]);
  }
  // The last acquire's slot may also hold the teardown. Its rise then counts as far as no earlier temporary was as
  // large, and an earlier rise was.
  const size_t end = std::min(limit, series.size() - 1);
  const double before = floor.before(cut);
  const double at_end = series[series[end].last > before ? end : std::max(cut, end - std::min<size_t>(end, 1))].last;
  const double lasting_rise = std::clamp(series[cut].high - before - largest_temporary, 0.0, largest_rise);
  floor.levels[cut] = at_end > before         ? at_end
                      : largest_temporary > 0 ? before + lasting_rise
                                              : std::max(before, series[cut].high);
  floor.largest_temporary = largest_temporary;
  floor.start = std::min(floor.start, floor.levels[0]);
  return floor;
}

}  // namespace gpuleak
