#include "report/verdict/floor.h"

#include <algorithm>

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
  const double before = floor.before(cut), at_end = series[std::min(limit, series.size() - 1)].last;
  const double lasting_rise = std::clamp(series[cut].high - before - largest_temporary, 0.0, largest_rise);
  floor.levels[cut] = at_end > before ? at_end : largest_temporary > 0 ? before + lasting_rise : series[cut].high;
  floor.start = std::min(floor.start, floor.levels[0]);
  return floor;
}

Dips dips_of(const Series& series, const Floor& floor, const Clock& clock) {
  constexpr double kShort = 0.03, kCrumbs = 64, kLesserTooth = 4;
  Dips dips;
  std::vector<double> depths;
  double deepest_tooth = 0;
  const auto excess = [&](size_t slot) { return series[slot].high - floor.at(slot); };
  for (size_t first = 0; first + 1 < floor.levels.size(); ++first) {
    if (excess(first) <= 0) continue;
    size_t last = first;
    double depth = excess(first), lasting_depth = 0;
    while (last + 2 < floor.levels.size() && series[last].last > floor.at(last)) {
      depth = std::max(depth, excess(++last));
      if (series[last].low <= floor.at(last - 1)) break;
      lasting_depth = std::max(lasting_depth, series[last].low - floor.at(last - 1));
    }
    // Something large that was held for a while and then freed is not a tooth of a sawtooth: those are climbed.
    const double from = clock[first].position, length = clock[last + 1].position - from;
    bool climbed = length < kShort;
    for (size_t slot = clock.slot_at(from + length / 4); slot <= clock.slot_at(from + length * 3 / 4); ++slot)
      climbed = climbed || excess(slot) < 0.8 * depth;
    // Nor is a crumb beside the whole rise, however long it lay there: no tooth like it could hide that rise.
    climbed = climbed && (length < kShort || kCrumbs * depth > floor.live() - floor.start);
    if (climbed) dips.longest = std::max(dips.longest, length);
    // A ripple on a later climb is not one more tooth, however large the temporaries on top of it are.
    if (climbed && length >= kShort && kLesserTooth * lasting_depth >= deepest_tooth) {
      dips.last_long = last;
      deepest_tooth = std::max(deepest_tooth, lasting_depth);
    }
    depths.push_back(depth);
    first = last;
  }
  dips.any = !depths.empty();
  std::ranges::sort(depths);
  if (depths.size() >= 3) dips.usual_depth = depths[depths.size() / 2];
  return dips;
}

Series peaks_of(const Series& series, const Clock& clock) {
  constexpr double kWindow = 1.0 / 32;
  Series peaks(series.size());
  double level = 0;
  for (size_t slot = 0; slot < series.size();) {
    size_t end = slot + 1;
    if (series[slot].acquires != 0) {
      end = std::max(end, clock.slot_at(clock[slot].position + kWindow) + 1);
      const double before = level;
      level = std::ranges::max_element(series.begin() + slot, series.begin() + end, {}, &Sample::high)->high;
      peaks[slot++] = {std::min(before, level), level, level, 1};
    }
    for (; slot < end; ++slot) peaks[slot] = {level, level, level};
  }
  return peaks;
}

}  // namespace gpuleak
