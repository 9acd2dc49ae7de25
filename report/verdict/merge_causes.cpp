#include <algorithm>
#include <cmath>
#include <utility>

#include "report/verdict/cause.h"

namespace gpuleak {
namespace {

void add(auto& sum, const auto& more) {
  if (more) sum = sum.value_or(0) + *more;
}

class Merger {
 public:
  Merger(std::vector<Cause>& causes, Evidence& evidence) : causes_(causes), evidence_(evidence) {}

  // Moves each leak into the largest other that it belongs to.
  void fold(bool (Merger::*belongs)(const Cause&, const Cause&)) {
    std::ranges::stable_sort(causes_, {}, [](const Cause& cause) { return cause.live.bytes; });
    for (Cause& part : causes_) {
      if (!is_open_leak(part)) continue;
      Cause* whole = nullptr;
      for (Cause& other : causes_)
        if (&other != &part && is_open_leak(other) && (this->*belongs)(part, other) && !is_other_phase(part, other) &&
            (whole == nullptr || other.live.bytes > whole->live.bytes))
          whole = &other;
      if (whole != nullptr) include(*whole, std::exchange(part, {}));
    }
    std::erase_if(causes_, [](const Cause& cause) { return cause.sites.empty(); });
  }

  // It was deleted, and lives on only because the other holds it.
  bool is_pinned_by(const Cause& part, const Cause& whole) {
    uint64_t pinned = 0;
    for (const SiteId id : part.sites)
      if (has_site(whole, site(id).holder_site)) pinned += site(id).peak_deferred;
    return pinned != 0 && 2 * pinned >= part.live.objects;
  }

  bool is_in_contexts_of(const Cause& part, const Cause& whole) {
    uint64_t contexts = 0;
    for (const SiteId id : part.sites)
      if (has_site(whole, site(id).key.context_site)) contexts += site(id).contexts;
    return contexts > 2;
  }

  bool is_lesser_on_line_of(const Cause& part, const Cause& whole) {
    const auto weight = [this](const Cause& cause) {
      return std::tuple(cause.domain != "host", is_context(site(cause.site()).key.resource),
                        cause.live.bytes.value_or(0), cause.live.objects, &cause);
    };
    // Reserved addresses are the other half of the memory that the same function maps into them.
    const bool is_mapped_range = part.resource == "address_range" &&
                                 site(whole.site()).key.resource == Resource::physical_memory &&
                                 part.live.objects == whole.live.objects && function(part) == function(whole);
    return is_mapped_range || (origin(part) == origin(whole) && weight(part) < weight(whole));
  }

  // A graph or a list that keeps one tensor keeps others from other lines, and the trace cannot say who holds which.
  bool is_in_step_with(const Cause& part, const Cause& whole) {
    const double slack = 0.25 * (whole.last_rise - whole.first_rise);
    const auto is_tensors = [this](const Cause& cause) {
      return (cause.resource == "tensor" || cause.domain == "host") && !cause.known && provenance(cause).in_torch;
    };
    return is_tensors(part) && is_tensors(whole) && part.domain == whole.domain &&
           std::pair(part.live.bytes, &part) < std::pair(whole.live.bytes, &whole) &&
           std::abs(part.last_rise - whole.last_rise) <= slack &&
           (part.domain == "host" || std::abs(part.first_rise - whole.first_rise) <= slack);
  }

  // The heap that a driver or a package allocates for leaked objects.
  bool is_bookkeeping_of(const Cause& part, const Cause& whole) {
    if (part.domain != "host" || whole.domain == "host") return false;
    const Provenance& ours = provenance(part);
    return (ours.in_driver && whole.domain != "thread") || (ours.in_torch && whole.domain == "torch") ||
           (!ours.package.empty() && ours.package == provenance(whole).package);
  }

 private:
  const Provenance& provenance(const Cause& cause) { return evidence_.origin(cause.site()).provenance; }
  // Set-up is excused later, and a leak that had joined it would be excused with it.
  bool is_other_phase(const Cause& part, const Cause& whole) {
    return part.domain == "host" && whole.domain == "host" &&
           is_host_set_up(part, evidence_) != is_host_set_up(whole, evidence_);
  }
  const Site& site(SiteId id) const { return evidence_.sites[id]; }
  const std::string& origin(const Cause& cause) { return evidence_.stacks.origin(site(cause.site()).key.stack).key; }
  std::optional<std::string> function(const Cause& cause) {
    return evidence_.stacks.origin(site(cause.site()).key.stack).culprit.value_or(Culprit{}).function;
  }
  static bool is_open_leak(const Cause& cause) {
    return cause.kind == Kind::leak && !cause.sites.empty() && cause.resource != "segment";
  }

  static bool has_site(const Cause& cause, SiteId id) {
    return std::ranges::find(cause.sites, id) != cause.sites.end() ||
           std::ranges::any_of(cause.included, [id](const Cause& part) { return has_site(part, id); });
  }

  std::vector<Cause>& causes_;
  Evidence& evidence_;
};

// A few objects for each of many threads that have gone.
void blame_finished_threads(Cause& cause, const Sites& sites) {
  constexpr uint64_t kFewestThreads = 5, kMostObjectsEach = 16;
  if (cause.kind != Kind::leak || cause.resource == "thread" || cause.resource == "segment" || cause.growth.of_peaks)
    return;
  const Site& site = sites[cause.site()];
  if (site.threads_ended < kFewestThreads || 2 * site.threads_ended < site.threads ||
      site.live.objects > kMostObjectsEach * site.threads ||
      cause.live.objects > kMostObjectsEach * site.threads * cause.sites.size() || site.deferred_stack != 0)
    return;
  cause.kind = Kind::thread_growth;
  if (cause.live.bytes) cause.bytes_per_thread = static_cast<double>(*cause.live.bytes) / site.threads;
}

}  // namespace

void include(Cause& whole, Cause part) {
  // On a software renderer these are the objects' own bytes again.
  if (part.domain == "host" && whole.domain != "host") return;
  if (part.bytes_error) whole.bytes_error = std::hypot(whole.bytes_error.value_or(0), *part.bytes_error);
  add(whole.live.bytes, part.live.bytes);
  add(whole.rate.bytes_per_second, part.rate.bytes_per_second);
  add(whole.rate.bytes_per_step, part.rate.bytes_per_step);
  if (whole.resource == part.resource && whole.domain == part.domain) {
    add(whole.live.objects, part.live.objects);
    add(whole.rate.objects_per_second, part.rate.objects_per_second);
    add(whole.rate.objects_per_step, part.rate.objects_per_step);
  }
  for (Cause& inner : std::exchange(part.included, {})) {
    if (part.live.bytes && inner.live.bytes) *part.live.bytes -= *inner.live.bytes;
    whole.included.push_back(std::move(inner));
  }
  whole.included.push_back(std::move(part));
}

void merge_causes(std::vector<Cause>& causes, Evidence& evidence) {
  Merger merger(causes, evidence);
  merger.fold(&Merger::is_pinned_by);
  merger.fold(&Merger::is_in_contexts_of);
  merger.fold(&Merger::is_bookkeeping_of);
  merger.fold(&Merger::is_lesser_on_line_of);
  merger.fold(&Merger::is_in_step_with);
  for (Cause& cause : causes) blame_finished_threads(cause, evidence.sites);
}

}  // namespace gpuleak
