#include "report/verdict/describe.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "report/model/words.h"
#include "report/read/turns.h"

namespace gpuleak {
namespace {

constexpr size_t kListed = 8;

void add_distinct(std::vector<std::string>& items, std::string item) {
  if (!item.empty() && items.size() < kListed && std::ranges::find(items, item) == items.end())
    items.push_back(std::move(item));
}

// One thread or context often passes through several of a line's stacks, so the counts are not added up.
void count_threads_and_contexts(Finding& finding, const Cause& cause, Evidence& evidence) {
  uint64_t started_by = 0;
  for (const SiteId id : cause.sites) {
    const Site& site = evidence.sites[id];
    finding.threads.count = std::max<uint64_t>(finding.threads.count, site.threads);
    finding.threads.ended = std::max<uint64_t>(finding.threads.ended, site.threads_ended);
    finding.contexts.count = std::max<uint64_t>(finding.contexts.count, site.contexts);
    add_distinct(finding.threads.names,
                 {site.thread_name.data(), strnlen(site.thread_name.data(), site.thread_name.size())});
    if (site.last_context != 0) add_distinct(finding.contexts.handles, fmt::format("{:#x}", site.last_context));
    if (started_by == 0) started_by = site.started_by;
  }
  const SiteKey& key = evidence.sites[cause.site()].key;
  if (key.measure == Measure::held && is_context(key.resource)) finding.contexts.count = cause.live.objects.value_or(0);
  if (key.measure == Measure::held && key.resource == Resource::thread) {
    finding.threads.count = cause.live.objects.value_or(0);
    started_by = key.stack;
  }
  if (started_by != 0) finding.threads.started_by = evidence.stacks.frames(started_by);
}

Holding holding_of(Evidence& evidence, SiteId id, Level level) {
  const SiteKey& key = evidence.sites[id].key;
  const Label label = evidence.label(id);
  return {std::string(label.domain), std::string(label.resource), device_of(key), level.objects,
          has(key.resource, kSized) ? std::optional(level.bytes) : std::nullopt};
}

void largest_first(std::vector<Holding>& holdings) {
  std::ranges::stable_sort(holdings, std::greater(), [](const Holding& holding) {
    return std::pair(holding.bytes.value_or(0), holding.objects);
  });
}

// Nothing in it may change with a rebuild, another checkout or lines added above.
std::string identity_of(const Finding& finding) {
  const auto last_name = [](const std::optional<std::string>& function) {
    const std::string name = short_function(function.value_or(""));
    return name.substr(name.rfind(':') + 1);
  };
  std::string identity = join({name_of(finding.kind), finding.domain, finding.resource}, " ");
  if (finding.culprit)
    identity += join({base_name(finding.culprit->file.value_or("")), last_name(finding.culprit->function)}, " ");
  const auto user = std::ranges::find_if(finding.stack, &Frame::user);
  const auto callee =
      user == finding.stack.end() ? std::ranges::find(finding.stack, Language::python, &Frame::language) : user - 1;
  if (user != finding.stack.begin() && callee != finding.stack.end() && callee->language == Language::python)
    identity += last_name(callee->function);
  return identity;
}

void give_ids(std::vector<Finding>& findings) {
  std::map<std::string, std::vector<Finding*>> alike;
  for (Finding& finding : findings) alike[identity_of(finding)].push_back(&finding);
  for (auto& [identity, same] : alike) {
    std::ranges::stable_sort(same, {},
                             [](const Finding* finding) { return finding->culprit ? finding->culprit->line : 0; });
    for (size_t number = 0; number < same.size(); ++number)
      same[number]->id = fmt::format("{:012x}", hash_bytes(identity.data(), identity.size(), number) >> 16);
  }
}

}  // namespace

std::vector<Finding> describe(const std::vector<Cause>& causes, Evidence& evidence,
                              const std::vector<Account>& accounts) {
  std::vector<Finding> findings;
  for (const Cause& cause : causes) {
    const SiteKey& key = evidence.sites[cause.site()].key;
    Finding& finding = findings.emplace_back(Finding{
        .kind = cause.kind,
        .severity = severity_of(cause),
        .domain = cause.domain,
        .resource = cause.resource,
        .device = cause.device,
        .live = cause.live,
        .rate = cause.rate,
        .culprit = evidence.stacks.culprit(key.stack),
        .stack = evidence.stacks.frames(key.stack),
        .plot = cause.plot,
        .records = cause.records,
    });
    finding.call = call_of(finding.stack);
    count_threads_and_contexts(finding, cause, evidence);
    for (const Account& account : accounts)
      if (cause.device && account.device == cause.device) finding.headroom_bytes = account.free_bytes;
    finding.threads.bytes_each = cause.bytes_per_thread;
    finding.bytes_error = cause.bytes_error;
    if (cause.known != nullptr && !cause.known->part.empty()) finding.known_as = cause.known->name;
    // Autograd's threads run no code of the user's.
    finding.backward = finding.culprit ? std::nullopt : backward_function(finding.stack);
    if (finding.backward) finding.culprit = {.function = finding.backward};
    // A thread that runs only a library's code is still there because of a line of the user's.
    if (!finding.culprit && cause.kind == Kind::thread_growth)
      finding.culprit = evidence.stacks.culprit(evidence.sites[cause.site()].started_by);
    if (cause.kind == Kind::thread_migration) finding.turns = read_turns(evidence.trace);
    const Floor& floor = cause.growth.floor;
    if (cause.live.bytes)
      finding.grown_bytes = std::llround(static_cast<double>(*cause.live.bytes) *
                                         (cause.is_metered || floor.live() <= 0 ? 1 : 1 - floor.start / floor.live()));
    if (cause.kept) finding.measured = {cause.kept->call, cause.kept->bytes, cause.kept->probes};
    for (const Cause& part : cause.included) {
      finding.includes.push_back({part.domain, part.resource, part.device, part.live.objects.value_or(0),
                                  part.live.bytes, evidence.stacks.culprit(evidence.sites[part.site()].key.stack)});
    }
    largest_first(finding.includes);
    put_into_words(finding, cause, causes, evidence);
  }
  give_ids(findings);
  return findings;
}

std::vector<Holding> holders_in(Evidence& evidence, size_t slot, std::optional<int> device) {
  std::vector<Holding> holdings;
  for (const auto& group : evidence.groups) {
    const SiteKey& key = evidence.sites[group[0]].key;
    if (key.measure != Measure::held || (device && device_of(key) != device)) continue;
    Level total;
    for (const SiteId id : group) {
      total.objects += evidence.sites.level_in(id, slot).objects;
      total.bytes += evidence.sites.level_in(id, slot).bytes;
    }
    if (total.bytes == 0 || traits(key.resource).domain == Domain::host ||
        evidence.label(group[0]).resource == "segment")
      continue;
    holdings.push_back(holding_of(evidence, group[0], total));
    holdings.back().culprit = evidence.stacks.origin(key.stack).culprit;
  }
  largest_first(holdings);
  holdings.resize(std::min(holdings.size(), kListed));
  return holdings;
}

std::vector<Holding> recent_growth(Evidence& evidence) {
  const Sites& sites = evidence.wall;
  const size_t from = sites.timeline().slot_at(0.75);
  std::vector<Holding> holdings;
  for (const auto& group : evidence.groups) {
    const SiteKey& key = sites[group[0]].key;
    int64_t objects = 0, bytes = 0;
    for (const SiteId id : group) {
      objects += static_cast<int64_t>(sites.left(id).objects - sites.level_after(id, from).objects);
      bytes += static_cast<int64_t>(sites.left(id).bytes - sites.level_after(id, from).bytes);
    }
    if (key.measure != Measure::held || objects < 0 || bytes < 0 || objects + bytes == 0) continue;
    holdings.push_back(holding_of(evidence, group[0], {static_cast<uint64_t>(objects), static_cast<uint64_t>(bytes)}));
    holdings.back().culprit = evidence.stacks.origin(key.stack).culprit;
  }
  largest_first(holdings);
  holdings.resize(std::min(holdings.size(), kListed));
  return holdings;
}

std::vector<Holding> totals_left(Evidence& evidence) {
  std::map<std::pair<std::string, std::string>, Holding> totals;
  for (SiteId id = 1; id <= evidence.sites.count(); ++id) {
    const Holding more = holding_of(evidence, id, evidence.sites.left(id));
    if (evidence.sites[id].key.measure != Measure::held || more.objects == 0 || more.resource.empty()) continue;
    Holding& total =
        totals.try_emplace({more.domain, more.resource}, Holding{more.domain, more.resource}).first->second;
    total.objects += more.objects;
    if (more.bytes) total.bytes = total.bytes.value_or(0) + *more.bytes;
  }
  std::vector<Holding> holdings;
  holdings.reserve(totals.size());
  for (auto& entry : totals) holdings.push_back(std::move(entry.second));
  largest_first(holdings);
  return holdings;
}

}  // namespace gpuleak
