#include "report/findings/holder_wording.h"

#include <cmath>

#include "report/model/words.h"
#include "report/symbols/frameworks.h"

namespace gpuleak {
namespace {

// By Retention.
constexpr const char* kReasons[] = {
    nullptr,         "container", "graph", "view",     "callbacks", "stored_exception", "handled_exception",
    "cache_on_self", "closure",   "cycle", "registry", "chain"};

std::string_view short_type(const StepRecord& step) {
  const std::string_view type = text_in(step.type);
  return type.starts_with("collections.")         ? type.substr(type.find('.') + 1)
         : type == "functools._lru_cache_wrapper" ? "lru_cache"
                                                  : type;
}

std::string step_text(const StepRecord& step, const StepRecord* before) {
  const std::string_view name = text_in(step.name), type = short_type(step);
  switch (step.edge) {
    case Edge::module:
    case Edge::function: return std::string(name);
    case Edge::handled_exception: return fmt::format("<the {} being handled>", type);
    case Edge::outside: return fmt::format("<{} in an expression or native code>", type);
    case Edge::garbage: return fmt::format("<unreachable {}>", type);
    case Edge::local:
      return before->edge == Edge::function ? fmt::format(": {}", name) : fmt::format(".f_locals['{}']", name);
    case Edge::attribute: return name.empty() ? fmt::format(".<{}>", type) : fmt::format(".{}", name);
    case Edge::key: return name.empty() ? "[...]" : fmt::format("['{}']", name);
    case Edge::index: return fmt::format("[{}]", name);
    case Edge::element: return "[...]";
    default: return fmt::format(".<{}>", type);
  }
}

// A container that Python code cannot name goes by the object that has it, as the list in an itertools.cycle does.
std::vector<const StepRecord*> named_path(const Walk& walk, StepId id) {
  std::vector<const StepRecord*> path = path_to(walk, id);
  while (path.size() > 1 && path.back()->edge == Edge::unnamed) path.pop_back();
  return path;
}

std::string path_text(const std::vector<const StepRecord*>& path) {
  std::string text;
  for (size_t at = 0; at < path.size(); ++at) text += step_text(*path[at], at == 0 ? nullptr : path[at - 1]);
  return text;
}

Holder holder_of(const HolderOf& found, const Walk& walk, const Finding& finding, Profile& profile) {
  const StepRecord& step = walk.step(found.step);
  const std::vector<const StepRecord*> path = named_path(walk, found.step);
  Holder holder{.path = path_text(path),
                .type = std::string(short_type(*path.back())),
                .seconds = static_cast<double>(walk.time) / 1e9};
  if (found.retention == Retention::registry && path.size() == 1) {
    holder.path += ".Out";
    holder.type = "dict";
  }
  if ((step.traits & kContainer) != 0 && step.edge != Edge::garbage) {
    holder.length = step.length;
    if (step.limit != StepRecord::kNoLimit) holder.limit = step.limit;
    const auto& growers = profile.trace.ledger->walks().growers;
    if (const auto stack = growers.find(step.address); stack != growers.end())
      holder.kept_at = profile.stacks.culprit(stack->second);
  }
  // What the walk missed of so large a share was on its way there.
  const double share = found.share >= 0.98 ? 1 : found.share;
  const auto share_of = [share](std::optional<uint64_t> all) -> std::optional<uint64_t> {
    return all ? std::optional<uint64_t>(std::llround(share * static_cast<double>(*all))) : std::nullopt;
  };
  holder.objects = share_of(finding.live.objects);
  holder.bytes = share_of(finding.live.bytes);
  if (const char* reason = kReasons[static_cast<size_t>(found.retention)]) holder.reason = reason;
  if (holder.limit && step.length != 0 && found.bytes != 0)
    holder.final_bytes = static_cast<uint64_t>(
        std::min(0x1p62, found.bytes * static_cast<double>(step.limit) / static_cast<double>(step.length)));
  return holder;
}

std::string advice_on_registry(const std::string& path) {
  if (path.find("Gcf.figs") != path.npos)
    return "pyplot keeps every figure until it is closed. Call plt.close(figure) when you have saved it.";
  if (path.starts_with("__main__."))
    return "IPython keeps each cell's result in Out. End such cells with a semicolon or an assignment, or run %reset "
           "-f out.";
  return "A library keeps these in a table of its own. Call its function that closes, removes or clears them, or make "
         "one and reuse it.";
}

std::string advice_on_container(const Holder& holder, const Finding& finding) {
  if (holder.type == "itertools.cycle")
    return "itertools.cycle keeps a copy of all that it has yielded. Use a generator instead: while True: yield from "
           "loader.";
  if (holder.type == "lru_cache")
    return holder.limit ? "Lower its maxsize."
                        : "Give this cache a maxsize, or call cache_clear() when its results are no longer needed.";
  if (holder.limit) return "Lower its maxlen, or put smaller things into it.";
  if (const Framework* framework = finding.pool ? find_framework(*finding.pool) : nullptr)
    return fmt::format("It only grows. {}", framework->on_leak);
  // A driver's object has to be released as well.
  if (finding.domain != "host" && finding.domain != "torch") return "It only grows. " + finding.advice;
  return fmt::format(
      "It only grows. Remove what you are done with, keep only the numbers that you need, or bound it, as "
      "deque(maxlen=N) does.{}",
      finding.device ? " What must be kept can go to the host." : "");
}

std::string advice_for(const Holder& holder, Retention retention, const Finding& finding) {
  switch (retention) {
    case Retention::container:
      // One that stopped or was emptied does not only grow.
      return finding.kind == Kind::accumulation && holder.type != "itertools.cycle"
                 ? ""
                 : advice_on_container(holder, finding);
    case Retention::graph:
      return "What is kept there still has its autograd graph. Keep loss.item(), or tensor.detach(), instead.";
    case Retention::view:
      return "Each is a small view, which keeps all of its base. Keep a copy instead: .clone() in PyTorch, or .cpu() "
             "from a GPU, and .copy() in NumPy.";
    case Retention::callbacks:
      return holder.path.ends_with("hooks")
                 ? "These hooks are never removed, and each keeps what it refers to. Keep the handle that registering "
                   "returns and call handle.remove(), or register once."
                 : "These callbacks are never removed, and each keeps what it refers to. Unregister each when "
                   "you are done with it, or register once.";
    case Retention::stored_exception:
      return "A stored exception keeps every frame of its traceback, with their variables. Store repr(error) or "
             "traceback.format_exc() instead.";
    case Retention::handled_exception:
      return "Inside `except`, the exception keeps the failed attempt's frames and their variables. Leave the handler "
             "first, and retry after it.";
    case Retention::cache_on_self:
      return "A cache on a method keeps `self` in its keys, so no instance is ever freed. Remove the decorator, or use "
             "functools.cached_property or a cache for each instance.";
    case Retention::closure:
      return "A function keeps the variables of the scope that made it. Let it capture only what it needs, or drop the "
             "function or clear that variable when done.";
    case Retention::cycle:
      return "Nothing uses these, but they refer to each other and wait for the collector, which does not know "
             "how large they are. Break the cycle (del, or a weakref), or call gc.collect() now and then.";
    case Retention::registry: return advice_on_registry(holder.path);
    case Retention::chain:
      return "Each of these refers to the one before it, so none is freed. Clear that link when it is no longer "
             "needed.";
    default: return "";
  }
}

}  // namespace

void add_holders(Finding& finding, const Holders& holders, Profile& profile) {
  constexpr double kNearlyAll = 0.9;
  if (holders.walk == nullptr) return;
  std::vector<Holder> list;
  list.reserve(holders.list.size());
  for (const HolderOf& found : holders.list) list.push_back(holder_of(found, *holders.walk, finding, profile));
  if (holders.walk->was_cut_short != 0 && holders.unreached > 1 - kNearlyAll)
    finding.evidence += " The search for what keeps it was cut short.";
  if (list.empty() && (holders.walk->was_cut_short != 0 || holders.unreached < kNearlyAll)) return;
  finding.holders = list;
  if (!list.empty()) {
    if (std::string advice = advice_for(list[0], holders.list[0].retention, finding); !advice.empty())
      finding.advice = std::move(advice);
  } else if (finding.domain == "host" || finding.domain == "torch" || finding.domain == "pool") {
    if (finding.kind != Kind::out_of_memory && (!finding.pool || find_framework(*finding.pool) != nullptr))
      finding.advice =
          "No Python object leads to this memory, so native code keeps it or has lost its reference. Look at "
          "the native frames of the stack, and try another release of that library.";
  }
}

void describe_limit(Finding& finding, double final_bytes) {
  const bool fits = finding.kind == Kind::bounded;
  const std::string now = size_text(finding.live.bytes.value_or(0));
  finding.summary = fmt::format("It is still filling: {} so far, and about {} at its limit{}.", now,
                                size_text(final_bytes), fits ? "" : ", which is not known to fit");
  if (fits) finding.advice = "Nothing, unless that is more than you meant it to hold.";
}

}  // namespace gpuleak
