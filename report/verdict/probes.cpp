// What the readings around single calls say about one device's growth.
#include "report/verdict/inquiry.h"

namespace gpuleak {
namespace {

constexpr uint64_t kFewestProbes = 3;

struct Tally {
  uint64_t probes = 0;
  SiteId site = 0;
  double kept = 0, most = 0;

  double mean() const { return probes == 0 ? 0 : kept / static_cast<double>(probes); }
};
using ByNovelty = std::array<Tally, 3>;

void collect_stacks(const Cause& cause, const Sites& sites, std::set<uint64_t>& stacks) {
  for (const SiteId id : cause.sites) stacks.insert(sites[id].key.stack);
  for (const Cause& part : cause.included) collect_stacks(part, sites, stacks);
}

}  // namespace

ProbeResults read_probes(Profile& profile, int8_t device, const std::vector<Cause*>& traced_leaks) {
  std::set<uint64_t> leaking;
  for (const Cause* leak : traced_leaks) collect_stacks(*leak, profile.sites, leaking);

  std::map<std::string, ByNovelty> calls;
  for (SiteId id = 1; id <= profile.sites.count(); ++id) {
    const Site& site = profile.sites[id];
    if (site.key.measure != Measure::probes || site.key.device != device || leaking.contains(site.key.stack)) continue;
    Tally& tally = calls[profile.stacks.hooked_call(site.key.stack)][static_cast<size_t>(site.key.novelty) % 3];
    const auto kept = static_cast<double>(site.kept);
    tally.probes += site.live.objects;
    tally.kept += kept;
    if (tally.site == 0 || kept > tally.most) std::tie(tally.site, tally.most) = std::pair(id, kept);
  }

  // What one call takes and another gives back, as a load and an unload do, is not kept.
  std::vector<double> given_back;
  for (const auto& [call, tallies] : calls)
    for (const Tally& tally : tallies)
      if (tally.probes >= kFewestProbes && tally.mean() < 0) given_back.push_back(-tally.mean());

  ProbeResults results;
  for (const auto& [call, tallies] : calls) {
    const auto& [repeated, first_of_kind, first] = tallies;
    results.probes_on_new_threads = std::max({results.probes_on_new_threads, first_of_kind.probes, first.probes});
    for (const Tally& tally : tallies) {
      const double mean = tally.mean();
      const bool comes_back =
          std::ranges::any_of(given_back, [mean](double back) { return back > 0.8 * mean && back < 1.25 * mean; });
      if (tally.probes < kFewestProbes || mean <= (results.largest ? results.largest->bytes : 0) || comes_back)
        continue;
      const bool only_on_new_threads = &tally != &repeated && repeated.mean() < mean / 2;
      results.largest = {call,         tally.site,          mean,
                         tally.probes, only_on_new_threads, &tally == &first && first_of_kind.mean() < mean / 2};
    }
  }
  return results;
}

}  // namespace gpuleak
