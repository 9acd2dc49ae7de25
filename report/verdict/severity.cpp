// From the shape of a rise, and the facts around it, to how much it matters.
#include "report/symbols/frameworks.h"
#include "report/verdict/cause.h"

namespace gpuleak {
namespace {

constexpr const Parameters& kP = kParameters;

// Set-up looks the same as a fast leak until something else happens.
Reason weigh_burst(const Estimate& growth, const Circumstances& facts, double seconds) {
  constexpr double kLongestWait = 0.25;
  if (facts.is_host) return Reason::set_up;
  const Clock& clock = facts.clock;
  const double end = std::min(clock.end().seconds + clock.idle_seconds_at_end(), facts.idling_counts_until);
  const bool was_outlived = end - clock[growth.last].seconds > std::max(kLongestWait, 8 * seconds);
  const double calls = clock.between(growth.first, growth.last, &Moment::calls);
  if (facts.around.has_company && growth.windows_risen >= kP.enough_steps &&
      (!was_outlived || calls >= 40 * kP.enough_steps))
    return Reason::keeps_rising;
  return was_outlived ? Reason::set_up : Reason::too_short;
}

// Each cell is a program of its own, and what other cells do later takes nothing from its leak.
bool is_residue_of_cell(const Circumstances& facts) {
  return facts.in_cell && facts.around.has_company && facts.around.kept_share < kP.load_keeps && !facts.was_released;
}

// A cache stops while its loop goes on. A leak stops because its loop did, as training does before an evaluation.
Reason weigh_stop(const Estimate& growth, const Circumstances& facts) {
  const Clock& clock = facts.clock;
  const auto sequel = [&](Hand hand) {
    return clock.between(growth.last + 1, clock.slots(), hand) /
           std::max(1e-9, clock.between(growth.first, growth.last + 1, hand));
  };
  if (facts.ran_out) return Reason::filled_device;
  if (facts.sites_go_on && !facts.was_released) return Reason::evicts;
  // A kernel is never quite idle, and each new cell is a new line.
  if (facts.in_cell && !facts.was_released &&
      facts.around.later_cells <= kP.longest_sequel * clock.between(growth.first, growth.last + 1, &Moment::active) &&
      !facts.line_goes_on)
    return Reason::ended_with_loop;
  const bool launches_follow = clock.between(growth.last + 1, clock.slots(), &Moment::launches) >= 10 ||
                               clock.between(growth.last + 1, clock.slots(), &Moment::steps) > 2;
  const bool had_launches = clock.between(growth.first, growth.last, &Moment::launches) >= 5 ||
                            clock.between(growth.first, growth.last, &Moment::steps) >= 2;
  if (launches_follow && !had_launches) return Reason::set_up;
  const bool is_idle = facts.is_host && sequel(&Moment::work) <= kP.idle_work;
  if (facts.line_goes_on || (facts.around.loop_goes_on && !is_idle))
    return facts.was_released ? Reason::released : Reason::stopped;
  if (facts.is_host && !had_launches && facts.around.kept_share >= kP.load_keeps &&
      (!is_idle || facts.around.moves_on) && sequel(&Moment::active) >= kP.least_of_loop)
    return Reason::load;
  if (is_idle || is_residue_of_cell(facts)) return Reason::ended_with_loop;
  // A shared processor stretches the loop's time but not its calls, so a sequel that made more calls counts for longer.
  const double weight = facts.is_host ? std::clamp(sequel(&Moment::work), 1.0, kP.heaviest_sequel) : 1;
  return weight * sequel(&Moment::active) > kP.longest_sequel ? Reason::stopped : Reason::ended_with_loop;
}

}  // namespace

Reason weigh(const Estimate& growth, const Circumstances& facts) {
  const Clock& clock = facts.clock;
  const double seconds = clock.between(growth.first, growth.last, &Moment::seconds);
  const double steps = clock.between(growth.first, growth.last, &Moment::steps), all_steps = clock.end().steps;
  const bool is_brief = seconds < (facts.is_host ? kP.shortest_host_seconds : kP.shortest_seconds) &&
                        steps < kP.enough_steps && (all_steps < kP.fewest_steps || steps < all_steps * 2 / 3);
  switch (growth.shape) {
    case Shape::flat: return Reason::no_growth;
    case Shape::stepped: return Reason::set_up;
    case Shape::wandering: return Reason::wanders;
    case Shape::slowing: return is_brief ? Reason::set_up : Reason::slowed;
    default: break;
  }
  if (facts.is_host && facts.workers_follow && facts.around.kept_share >= kP.load_keeps) return Reason::set_up;
  const Reason reason = growth.shape == Shape::stopped ? weigh_stop(growth, facts)
                        : growth.bursts != 0           ? Reason::recurs
                                                       : Reason::keeps_rising;
  if (reason > Reason::filled_device) return is_brief ? Reason::set_up : reason;

  const auto lasts = [&](Hand hand) {
    const double loop = clock.between(std::min(facts.around.loop_start, growth.first), growth.last + 1, hand);
    // A first round that compiles the model can take longer than all the others.
    const double span = std::max(clock.between(growth.first, growth.last + 1, hand), facts.around.rounds_share * loop);
    return span >= kP.least_of_run && span >= kP.least_of_loop * loop;
  };
  if (!lasts(&Moment::active) && !lasts(&Moment::position) && !is_residue_of_cell(facts))
    return is_brief ? Reason::set_up : Reason::brief;
  if (is_brief) return weigh_burst(growth, facts, seconds);
  if (facts.was_released &&
      (growth.follows_teeth || facts.around.earlier_work > clock.between(facts.around.loop_start, growth.last + 1)))
    return Reason::released;
  return reason;
}

Kind kind_for(Reason reason, double bytes, double share_of_run) {
  if (reason <= Reason::filled_device) return Kind::leak;
  if (reason == Reason::too_short || reason == Reason::set_up || reason >= Reason::no_growth ||
      reason == Reason::under_floor)
    return Kind::unmatched;
  const bool piled_up = reason <= Reason::slowed &&
                        (share_of_run >= kP.least_of_loop || reason == Reason::brief || reason == Reason::released);
  return piled_up && bytes >= kP.accumulation ? Kind::accumulation : Kind::bounded;
}

bool is_material(const Cause& cause, const Profile& profile) {
  // A framework's pool is that framework's heap. One that the user named is not. On a device, the floor is only for
  // what the program gathered and then let go of, such as one number for each batch.
  const bool is_of_framework =
      cause.label.domain == "torch" || (cause.label.is_block() && find_framework(cause.label.pool) != nullptr);
  if (cause.is_host() ? cause.label.is_block() && !is_of_framework
                      : !is_of_framework || cause.label.is_segment() || !cause.was_released)
    return true;
  const double surely = cause.grown - static_cast<double>(cause.bytes_error.value_or(0));
  // The loop that was found may be an inner one, so many blocks count as an iteration each at most.
  const auto blocks = static_cast<double>(cause.live.objects.value_or(0));
  const double iterations = cause.label.resource == "heap" && blocks >= 5 * kP.enough_steps &&
                                    (cause.iterations.count == 0 || blocks < cause.iterations.count)
                                ? blocks
                                : cause.iterations.count;
  const bool follows_loop = iterations > 0 && !cause.growth.is_off_beat;
  return surely >= kP.host_floor &&
         (cause.grown >= kP.host_bytes || (follows_loop && surely >= kP.host_bytes_per_iteration * iterations) ||
          (cause.is_host() && surely >= kP.host_share * (profile.heap_bytes_at(cause.growth.last) - cause.grown)) ||
          cause.last_rise - cause.first_rise >= kP.host_seconds);
}

Severity severity_of(const Cause& cause) {
  switch (cause.kind) {
    case Kind::thread_migration: return cause.is_metered ? Severity::error : Severity::warning;
    case Kind::unexplained: return cause.reason == Reason::maybe_neighbour ? Severity::warning : Severity::error;
    case Kind::high_water:
    case Kind::accumulation:
    case Kind::out_of_memory:
    case Kind::stray_context:
    case Kind::misuse: return Severity::warning;
    case Kind::bounded:
    case Kind::unmatched: return Severity::note;
    default: return Severity::error;
  }
}

}  // namespace gpuleak
