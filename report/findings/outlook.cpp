#include "report/findings/outlook.h"

#include <cmath>

namespace gpuleak {
namespace {

bool share_a_memory(const Account& one, const Account& other) {
  if (one.host != other.host || (one.meter == "resident") != (other.meter == "resident")) return false;
  return one.meter == "resident" ||
         (one.gpu ? one.gpu == other.gpu : one.pid == other.pid && one.device == other.device);
}

}  // namespace

Outlook outlook_of(Profile& profile, const std::vector<Cause>& causes, const PartFilter& is_here, const Series& levels,
                   const Timeline& timeline) {
  Outlook outlook{.most = 0};
  double fastest = 0, since = 0;
  for (const Cause& cause : causes) {
    if (!is_error(cause)) continue;
    double rate = rate_of(cause, profile, is_here).bytes_per_second.value_or(0);
    const double seconds = seconds_at(cause, profile, cause.trend.last) - seconds_at(cause, profile, cause.trend.first);
    if (seconds > 0)
      rate += static_cast<double>((is_here(cause) ? cause.metered_beside : 0) +
                                  (is_here({.label = {"host"}}) ? cause.resident_beside : 0)) /
              seconds;
    if (rate <= 0) continue;
    outlook.bytes_per_second += rate;
    outlook.most += cause.kind == Kind::copy_on_write ? cause.final_bytes.value_or(0) - cause.grown : HUGE_VAL;
    if (rate <= fastest) continue;
    std::tie(fastest, since, outlook.plan) =
        std::tuple(rate, seconds_at(cause, profile, cause.pace.from), plan_of(cause, profile));
  }
  if (fastest == 0) return outlook;
  if (outlook.plan) outlook.frame = profile.stacks.shown(outlook.plan->place);
  const Floor floor = floor_of(levels);
  for (size_t slot = timeline.slot_at(since); slot < floor.levels.size(); ++slot)
    outlook.peak = std::max(outlook.peak, levels[slot].high - floor.at(slot));
  return outlook;
}

void forecast(std::vector<Account>& accounts, const std::vector<Outlook>& outlooks) {
  for (size_t at = 0; at < accounts.size(); ++at) {
    Account& account = accounts[at];
    const Outlook& own = outlooks[at];
    if (own.bytes_per_second <= 0 || !account.free_bytes) continue;
    Outlook all{.most = 0};
    for (size_t other = 0; other < accounts.size(); ++other) {
      const Outlook& its = outlooks[other];
      if (other != at &&
          (!share_a_memory(account, accounts[other]) || its.ended <= own.began || its.began >= own.ended))
        continue;
      all.bytes_per_second += its.bytes_per_second;
      all.most += its.most;
      all.peak += its.peak;
    }
    const double room = std::max(0.0, static_cast<double>(*account.free_bytes) - all.peak);
    if (all.most < room) continue;
    account.seconds_until_full = room / all.bytes_per_second;
    if (!own.plan || own.plan->seconds_each <= 0) continue;
    const double iteration = own.plan->done + *account.seconds_until_full / own.plan->seconds_each;
    const auto planned = static_cast<uint64_t>(own.plan->planned);
    if (iteration <= own.plan->planned) {
      account.runs_out = {own.frame, static_cast<uint64_t>(std::llround(iteration)), planned};
    } else if (own.plan->done < own.plan->planned) {
      account.fits = {own.frame, planned, planned};
    }
  }
}

}  // namespace gpuleak
