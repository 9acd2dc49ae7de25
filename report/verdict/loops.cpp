#include "report/verdict/loops.h"

#include <cmath>
#include <numeric>
#include <set>

namespace gpuleak {
namespace {

double acquires_in(const Series& series, size_t first, size_t last) {
  double sum = 0;
  for (size_t slot = first; slot <= last && slot < series.size(); ++slot)
    sum += static_cast<double>(series[slot].acquires);
  return sum;
}

std::pair<std::string, std::string> function_of(const Culprit& place) {
  return {place.file.value_or(""), place.function.value_or("")};
}

// In a fast loop, the recorder leaves out most allocations that are freed at once.
bool may_lack_calls(const Profile& profile, SiteId id) {
  const Resource resource = profile.sites[id].key.resource;
  const bool lacks_large = std::ranges::count(profile.trace.notes, NoteCode::large_pairs_left_out, &Note::code) != 0;
  return profile.trace.ledger->totals().brief_pairs != 0 && (is_block(resource) || has(resource, kOnDevice)) &&
         std::ranges::any_of(profile.sites.points(id), [lacks_large](const Point& point) {
           return point.acquires != 0 && (lacks_large || point.largest_request < kLargeAllocation);
         });
}

}  // namespace

Loops::Loops(Profile& profile, bool with_host)
    : profile_(profile), clock_(with_host ? profile.host_clock : profile.device_clock) {
  constexpr uint64_t kAcquiresPerObject = 3, kSmallBlock = 4096;
  bytes_taken_.resize(clock_.slots());
  Group held, giving_back;
  std::map<PlaceId, size_t> first_used, last_used;
  for (const Layer& layer : profile.layers) {
    if (layer.key.measure != Measure::held) continue;
    for (const SiteId id : layer.all()) {
      Recurring site{id, profile.call_path(id), SIZE_MAX, 0};
      uint64_t most = 1;
      for (const Point& point : profile.sites.points(id)) {
        if (point.acquires != 0 && clock_[point.epoch].position < 1)
          std::tie(site.first, site.last) = std::pair(std::min<size_t>(site.first, point.epoch), point.epoch);
        most = std::max<uint64_t>(most, point.high_objects);
      }
      if (profile.origin(id).has_culprit)
        for (const PlaceId place : profile.origin(id).path) last_used[place] = std::max(last_used[place], site.last);
      if (layer.is_host() && (!with_host || profile.origin(id).at_import)) continue;
      held.push_back(id);
      const Site& counted = profile.sites[id];
      const double each = static_cast<double>(counted.last_request * counted.calls) /
                          std::max(1.0, static_cast<double>(profile.sites.acquires(id)));
      for (const Point& point : profile.sites.points(id)) {
        const auto request = static_cast<double>(point.largest_request);
        bytes_taken_[point.epoch] +=
            point.acquires * (counted.last_request > kSmallBlock ? request : std::max(each, request));
      }
      if (profile.origin(id).has_culprit && site.first != SIZE_MAX) {
        size_t& first = first_used.try_emplace(profile.origin(id).line(), site.first).first->second;
        first = std::min(first, site.first);
      }
      if (site.first >= site.last || profile.sites.acquires(id) < kAcquiresPerObject * most) continue;
      recurring_.push_back(site);
      giving_back.push_back(id);
    }
  }
  for (const auto& [place, slot] : first_used) newest_line_ = std::max(newest_line_, slot);
  held_ = profile.sites.series(held, Quantity::objects);
  bytes_held_ = profile.sites.series(held, Quantity::bytes);
  turnover_ = profile.sites.series(giving_back, Quantity::objects);
  std::erase_if(held, [&profile](SiteId id) { return !profile.origin(id).in_cell; });
  held_by_cells_ = profile.sites.series(held, Quantity::objects);
  for (size_t slot = 0; slot < std::min(held_by_cells_.size(), profile.shutdown); ++slot)
    if (held_by_cells_[slot].acquires != 0) last_slot_of_cells_ = slot;
  for (const auto& [place, slot] : last_used) {
    size_t& earliest = first_line_done_.try_emplace(function_of(profile.stacks.place(place)), slot).first->second;
    earliest = std::min(earliest, slot);
  }
}

Loops::Span Loops::rounded(size_t first, size_t last) const {
  const size_t step = std::max<size_t>(1, clock_.slots() / 100);
  return {first / step * step, std::min(last / step * step + step - 1, clock_.slots() - 1)};
}

const Surroundings& Loops::around(const Estimate& growth, const Clock& clock) {
  const auto own_slot = [&](size_t slot) {
    return clock.slots() == clock_.slots() ? slot : clock_.slot_at(clock[slot].seconds, &Moment::seconds);
  };
  const Span span = rounded(own_slot(growth.first), own_slot(growth.last));
  const auto known = surroundings_.find(span);
  return known != surroundings_.end() ? known->second : surroundings_[span] = survey(span);
}

Surroundings Loops::survey(Span span) const {
  const auto [first, last] = span;
  const size_t middle = clock_.slot_at((clock_[first].position + clock_[last + 1].position) / 2);
  const size_t well_after = std::max(last + 1, clock_.slot_at((clock_[last + 1].position + 1) / 2)),
               end = clock_.slots();
  // The rate of sampling changes, so it is call paths that are counted, and not samples.
  std::set<size_t> during, later;
  std::vector<size_t> starts;
  std::vector<double> shares;
  for (const Recurring& site : recurring_) {
    if (site.first > middle || site.last < middle || profile_.sites.acquires(site.id, middle, last) == 0) continue;
    during.insert(site.path);
    starts.push_back(site.first);
    if (profile_.sites[site.id].key.is_retired != 0) continue;  // it stands for the calls of many loops
    // The site was picked for one of these acquires, so that one is no evidence.
    shares.push_back(static_cast<double>(profile_.sites.acquires(site.id, first, last) - 1) /
                     static_cast<double>(profile_.sites.acquires(site.id, 0, last)));
  }
  for (const Recurring& site : recurring_)
    if (site.last >= well_after && during.contains(site.path)) later.insert(site.path);
  std::ranges::sort(starts);
  std::ranges::sort(shares);
  const double marks = clock_.between(first, last + 1, &Moment::steps),
               launches = clock_.between(first, last + 1, &Moment::launches);
  Surroundings found{.has_company = !during.empty() || marks >= 2 || launches >= 5};

  // Launches have no stacks, so they are taken for the same loop's unless other lines acquire among them.
  const bool launches_go_on = launches >= 5 && clock_.between(well_after, end, &Moment::launches) > 0 &&
                              acquires_in(held_, well_after, clock_.last_busy_slot()) <= 1;
  found.loop_goes_on = marks >= 2 ? clock_.between(well_after, end, &Moment::steps) > 1
                                  : launches_go_on || (!during.empty() && 3 * later.size() >= during.size());
  found.loop_start = marks >= 2        ? clock_.slot_at(0, &Moment::steps)
                     : !starts.empty() ? starts[starts.size() / 2]
                     : launches >= 5   ? clock_.slot_at(0, &Moment::launches)
                                       : first;
  found.loop_start = std::min(found.loop_start, first);
  found.rounds_share = marks >= 2 ? marks / clock_[last + 1].steps : !shares.empty() ? shares[shares.size() / 2] : 0;
  for (size_t slot = 0; slot < found.loop_start; ++slot)
    if (2 * turnover_[slot].acquires > held_[slot].acquires || clock_.between(slot, slot + 1, &Moment::launches) > 0)
      found.earlier_work += clock_.between(slot, slot + 1);
  for (size_t slot = last + 1; slot < end; ++slot)
    if (2 * held_by_cells_[slot].acquires > std::max<uint64_t>(2, held_[slot].acquires) ||
        clock_.between(slot, slot + 1, &Moment::launches) > 0)
      found.later_cells += clock_.between(slot, slot + 1, &Moment::active);
  found.moves_on = newest_line_ >= last;
  const double taken = std::accumulate(&bytes_taken_[first], &bytes_taken_[last] + 1, 1.0);
  found.kept_share = (bytes_held_[last].last - bytes_held_[first].low) / taken;
  return found;
}

// Only a site that is called all through the span counts its iterations.
void Loops::count_calls(SiteId id, Span span, std::vector<Count>& counts) const {
  constexpr int kParts = 5;
  // A helper thread's calls are spread over a site for each stack that was under way.
  if (profile_.sites[id].key.under_way != 0) return;
  const double from = clock_[span.first].active, length = clock_.between(span.first, span.second + 1, &Moment::active);
  std::set<int> parts;
  double samples = 0;
  for (const Point& point : profile_.sites.points(id)) {
    if (point.acquires == 0 || point.epoch < span.first || point.epoch > span.second || length <= 0) continue;
    parts.insert(std::min(kParts - 1, static_cast<int>(kParts * (clock_[point.epoch].active - from) / length)));
    samples += point.acquires;
  }
  if (parts.size() < kParts) return;
  const auto all = static_cast<double>(profile_.sites.acquires(id)),
             calls = static_cast<double>(profile_.sites[id].calls);
  if (calls > 0) counts.push_back({calls * samples / all, samples, calls <= 1.02 * all});
}

// Most of a loop's call paths run once each time round, so its count is one that many sites agree on. Inner loops
// have higher ones.
Iterations Loops::iterations(const Estimate& growth, const Group& own) {
  constexpr size_t kLeastVotes = 4;  // times as many, for a higher count to win
  constexpr double kAgreement = 1.2, kSamplesToVote = 25, kSamplesToBePrecise = 100;
  if (const double marks = clock_.between(growth.first, growth.last + 1, &Moment::steps); marks >= 2)
    return {marks + 1, true};
  if (growth.bursts != 0) return {static_cast<double>(growth.bursts), true};
  const Span span = rounded(growth.first, growth.last);
  const auto [others, is_new] = counts_.try_emplace(span);
  if (is_new)
    for (const Recurring& site : recurring_)
      if (!may_lack_calls(profile_, site.id)) count_calls(site.id, span, others->second);
  std::vector<Count> counts = others->second;
  for (const SiteId id : own) count_calls(id, {growth.first, growth.last}, counts);
  // The loop has run at least as often as the pile was seen to rise.
  std::erase_if(counts, [&growth](const Count& count) {
    return (!count.is_exact && count.samples < kSamplesToVote) || count.calls < growth.windows_risen / kAgreement;
  });
  std::ranges::sort(counts, {}, &Count::calls);

  std::vector<std::span<const Count>> agreeing;
  for (auto from = counts.begin(), to = from; from != counts.end(); ++from) {
    while (to != counts.end() && to->calls <= kAgreement * from->calls) ++to;
    agreeing.emplace_back(from, to);
  }
  size_t most = 0;
  for (const auto& some : agreeing) most = std::max(most, some.size());
  std::span<const Count> best;
  for (const auto& some : agreeing)
    if (best.empty() ? kLeastVotes * some.size() > most && some.size() >= std::min<size_t>(most, 2)
                     : some.data() < best.data() + best.size() && some.size() > best.size())
      best = some;
  if (best.empty()) return {};
  double samples = 0;
  for (const Count& count : best) samples += count.samples;
  const auto exact = std::ranges::find_if(best, &Count::is_exact);
  return {exact != best.end() ? exact->calls : best[best.size() / 2].calls,
          exact != best.end() || samples >= kSamplesToBePrecise};
}

// The function that holds a loop outlives it: one of its lines was done with before the loop began.
PlaceId Loops::body(uint64_t stack, const Estimate& growth) {
  const Origin& origin = profile_.stacks.origin(stack);
  if (!origin.has_culprit) return 0;
  for (const PlaceId place : origin.path)
    if (first_line_done_[function_of(profile_.stacks.place(place))] <= growth.first) return place;
  return origin.path.back();
}

}  // namespace gpuleak
