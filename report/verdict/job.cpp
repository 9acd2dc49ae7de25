#include "report/verdict/inquiry.h"

namespace gpuleak {

Length length_of(const Profile& profile, const std::vector<Cause>& causes) {
  const Work& work = profile.work;
  double repeats = work.launches.total();
  for (SiteId id = 1; id <= profile.sites.count(); ++id)
    if (const Site& site = profile.sites[id];
        traits(site.key.resource).domain != Domain::host && site.calls > site.live.objects)
      repeats += static_cast<double>(std::min(site.calls - site.live.objects, profile.sites.acquires(id)));
  const auto went_round = [](const SourceLoop& loop) {
    return loop.is_users && loop.rounds.total() >= kParameters.long_enough;
  };
  // A few objects at the end of a long run leave no doubt about that run.
  const auto undecided = std::ranges::find_if(causes, [&work](const Cause& cause) {
    return cause.reason == Reason::too_short && work.device_calls.over(cause.trend.first, cause.trend.last) >=
                                                    kParameters.least_work * work.device_calls.total();
  });
  return {.is_enough = work.marks.total() > kParameters.enough || repeats >= kParameters.long_enough ||
                       std::ranges::any_of(profile.loops.all(), went_round) || std::ranges::any_of(causes, is_error),
          .undecided = undecided != causes.end() ? &*undecided : nullptr,
          .has_begun_a_pile = std::ranges::any_of(causes, [&profile](const Cause& cause) {
            return !cause.is_host() && profile.sites.left(cause.site()).objects >= kParameters.fewest_rises;
          })};
}

std::optional<std::pair<Kind, Reason>> Standing::excuse(double bytes) const {
  const bool is_huge = bytes >= kParameters.huge;
  if (only_drives && !is_huge) return std::pair(Kind::bounded, Reason::starts_the_job);
  if (!was_outlived) return std::nullopt;
  return std::pair(is_most_of_job && is_huge ? Kind::accumulation : Kind::bounded, Reason::process_ended);
}

std::vector<Standing> standings_of(const std::vector<Life>& lives) {
  std::vector<Standing> standings(lives.size());
  std::map<std::optional<size_t>, std::pair<size_t, size_t>> workers;  // by parent: the first to end, the last to begin
  size_t last_began = 0, last_ended = 0;
  double calls = 0;
  for (const Life& life : lives) {
    calls += life.calls;
    last_began = std::max(last_began, life.began);
    if (!life.is_tool) last_ended = std::max(last_ended, life.ended);
    if (life.has_own_code && !life.is_worker && life.parent && lives[*life.parent].may_be_driver)
      standings[*life.parent].only_drives = true;
    if (!life.is_worker) continue;
    auto& [ended, began] = workers.try_emplace(life.parent, life.ended, life.began).first->second;
    std::tie(ended, began) = std::pair(std::min(ended, life.ended), std::max(began, life.began));
  }
  for (size_t at = 0; at < lives.size(); ++at) {
    const Life& life = lives[at];
    standings[at].was_outlived =
        life.is_tool && (std::max(last_began, last_ended) > life.ended || life.calls < kParameters.main_work * calls);
    standings[at].is_most_of_job = last_ended == 0;
    standings[at].is_replaced = life.is_worker && workers[life.parent].first < workers[life.parent].second;
  }
  return standings;
}

bool fit_together(std::span<const Limited> piles) {
  double still_to_come = 0;
  for (const Limited& pile : piles) still_to_come += pile.still_to_come;
  return std::ranges::all_of(piles, [&](const Limited& pile) { return still_to_come <= pile.room; });
}

}  // namespace gpuleak
