#include "report/profile/holders.h"

#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr double kMost = 0.75, kWorthListing = 0.1;
constexpr size_t kMostHolders = 4;

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> all) {
  return std::ranges::count(all, text) != 0;
}

// A walk's steps, each with what lies at and below it of some sites.
class Tree {
 public:
  Tree(const Walk& walk, const Group& sites) : walk_(walk), nodes_(walk.steps.size() + 1) {
    const auto for_each_part = [&](auto visit) {
      for (const SiteId site : sites)
        for (auto at = walk.held.lower_bound({site, 0}); at != walk.held.end() && at->first.first == site; ++at)
          visit(at->second);
    };
    const Level all = held_at(walk, sites);
    by_bytes_ = all.bytes != 0;
    total_ = static_cast<double>(by_bytes_ ? all.bytes : all.objects);
    const auto weigh = [this](const HeldRecord& part) {
      return static_cast<double>(by_bytes_ ? part.level.bytes : part.level.objects);
    };
    // An object with no address is counted once for each of its wrappers.
    std::map<SiteId, std::pair<double, double>> held_and_reached;
    for_each_part([&](const HeldRecord& part) {
      auto& [held, reached] = held_and_reached[part.site];
      (part.step == 0 ? held : reached) += weigh(part);
    });
    for_each_part([&](const HeldRecord& part) {
      if (part.step == 0) return;
      const auto [held, reached] = held_and_reached[part.site];
      Weights& node = nodes_[part.step];
      node.own += weigh(part) * (reached > held ? held / reached : 1);
      node.graph += static_cast<double>(part.graph_bytes);
      node.view += static_cast<double>(part.view_bytes);
    });
    for (StepId id = walk.steps.size(); id > 0; --id) {
      Weights &node = nodes_[id], &parent = nodes_[step(id).parent];
      node.all += node.own;
      if ((step(id).traits & kViewsBase) != 0) node.view = node.all;
      if (node.all == 0) continue;
      parent.all += node.all;
      parent.graph += node.graph;
      parent.view += node.view;
      parent.children.push_back(id);
    }
    for (Weights& node : nodes_)
      std::ranges::stable_sort(node.children, std::greater(), [this](StepId id) { return nodes_[id].all; });
  }

  double total() const { return total_; }

  Holders holders(bool at_failure) const {
    Holders found{&walk_, {}, 1};
    for (const StepId root : nodes_[0].children) {
      // References that native code has lost are many, and each to one object.
      if (step(root).edge == Edge::outside && step(root).objects > kMostHolders && !is_exception(root)) continue;
      found.unreached -= nodes_[root].all / total_;
      for (const StepId id : holders_under(root))
        if (nodes_[id].all >= kWorthListing * total_)
          found.list.push_back({id, std::min(1.0, nodes_[id].all / total_),
                                by_bytes_ ? std::min(total_, nodes_[id].all) : 0, retention_of(id, at_failure)});
    }
    std::ranges::stable_sort(found.list, std::greater(), &HolderOf::share);
    found.list.resize(std::min(found.list.size(), kMostHolders));
    return found;
  }

 private:
  struct Weights {
    double own = 0, all = 0, graph = 0, view = 0;
    std::vector<StepId> children;  // the heaviest first
  };

  const StepRecord& step(StepId id) const { return walk_.step(id); }
  bool has(StepId id, StepTrait trait) const { return (step(id).traits & trait) != 0; }
  bool is_exception(StepId id) const {
    return std::ranges::any_of(nodes_[id].children, [this](StepId child) {
      return is_one_of(text_in(step(child).name), {"__traceback__", "__context__"});
    });
  }

  // A holder is where the paths to the objects part, or else the object itself.
  std::vector<StepId> holders_under(StepId id, size_t depth = 0) const {
    constexpr size_t kDeepest = 64;  // a damaged trace could have any
    const Weights& node = nodes_[id];
    const bool is_chain = has(id, kChain) && !is_one_of(text_in(step(id).name), {"__context__", "tb_next", "f_back"});
    const bool is_many =
        is_chain || step(id).edge == Edge::garbage || text_in(step(id).type) == "functools._lru_cache_wrapper";
    if (node.children.empty() || is_many || 2 * node.own >= node.all || depth == kDeepest) return {id};
    const StepId heaviest = node.children[0];
    if (has(id, kContainer)) {
      const bool is_one = step(heaviest).objects == 1 || has(heaviest, kChain);
      // A cache or a queue with a limit is the holder however few of its entries are large.
      const bool has_limit = step(id).limit != StepRecord::kNoLimit;
      if (is_one && !has_limit && nodes_[heaviest].all >= kMost * node.all) return holders_under(heaviest, depth + 1);
      // Such as a dict with a list for each metric.
      const auto is_long = [&](StepId child) {
        return nodes_[child].all < kWorthListing * node.all ||
               (step(child).objects == 1 && has(child, kContainer) && step(child).length > 4 * step(id).length);
      };
      if (!is_one || has_limit || !std::ranges::all_of(node.children, is_long)) return {id};
    }
    std::vector<StepId> holders;
    double listed = 0;
    for (const StepId child : node.children) {
      if (nodes_[child].all < kWorthListing * total_ ||
          (step(child).objects > 1 && !has(child, kChain) && !is_exception(child) && step(id).objects == 1))
        continue;
      for (const StepId holder : holders_under(child, depth + 1)) {
        holders.push_back(holder);
        listed += nodes_[holder].all;
      }
    }
    return 2 * listed >= node.all ? holders : std::vector{id};
  }

  // The weight under `id` whose paths have a step of that sort.
  template <class Condition>
  double through(StepId id, Condition is_of_sort) const {
    double weight = 0;
    for (std::vector<StepId> pending = nodes_[id].children; !pending.empty();) {
      const StepId at = pending.back();
      pending.pop_back();
      if (is_of_sort(step(at))) {
        weight += nodes_[at].all;
      } else {
        std::ranges::copy(nodes_[at].children, std::back_inserter(pending));
      }
    }
    return weight;
  }

  Retention retention_of(StepId id, bool at_failure) const {
    const Weights& node = nodes_[id];
    const std::vector<const StepRecord*> path = path_to(walk_, id);
    const auto is_on_path = [&](auto is_of_sort) {
      return std::ranges::any_of(path, [&](const StepRecord* one) { return is_of_sort(*one); }) ||
             2 * through(id, is_of_sort) >= node.all;
    };
    const auto is_type = [](std::string_view type) {
      return [type](const StepRecord& one) { return text_in(one.type) == type; };
    };
    const auto first_container =
        std::ranges::find_if(path, [](const StepRecord* one) { return (one->traits & kContainer) != 0; });
    const auto first_traceback =
        std::ranges::find_if(path, [&](const StepRecord* one) { return is_type("traceback")(*one); });
    if (path[0]->edge == Edge::garbage) return Retention::cycle;
    if (is_on_path(is_type("traceback"))) {
      const bool is_earlier = is_on_path([](const StepRecord& one) { return text_in(one.name) == "__context__"; });
      const bool is_stored =
          first_container < first_traceback || (path[0]->edge <= Edge::function && (path[0]->traits & kInLibrary) == 0);
      // The failure's own exception holds only what was in use anyway.
      return is_stored                   ? Retention::stored_exception
             : is_earlier || !at_failure ? Retention::handled_exception
                                         : Retention::unknown;
    }
    if (is_on_path([](const StepRecord& one) { return (one.traits & kSelf) != 0; })) return Retention::cache_on_self;
    if (has(id, kContainer) && holds_callbacks(id)) return Retention::callbacks;
    if (2 * through(id, is_type("cell")) >= node.all) return Retention::closure;
    if (is_registry(id, path)) return Retention::registry;
    if (by_bytes_ && 3 * node.graph >= node.all) return Retention::graph;
    if (by_bytes_ && 2 * node.view >= node.all) return Retention::view;
    if (is_on_path(is_type("cell"))) return Retention::closure;
    // A list that is merely in use at a failure is no fault.
    if (at_failure) return Retention::unknown;
    return has(id, kChain) ? Retention::chain : has(id, kContainer) ? Retention::container : Retention::unknown;
  }

  // Bound methods are kept to be called back. Of plain functions only the container's name tells that.
  bool holds_callbacks(StepId id) const {
    const std::string name = lower_case(text_in(step(id).name));
    const bool is_named_so =
        std::ranges::any_of(std::array{"hook", "callback", "listener", "handler", "observer", "subscri"},
                            [&name](const char* word) { return name.find(word) != name.npos; });
    double callables = 0;
    for (const StepId child : nodes_[id].children) {
      const std::string_view type = text_in(step(child).type);
      if (type == "method" || (is_named_so && is_one_of(type, {"function", "functools.partial"})) ||
          name.ends_with("hooks"))
        callables += nodes_[child].all;
    }
    return 2 * callables >= nodes_[id].all;
  }

  // IPython also gives each cell's result a name, such as _12, which is nearer than its entry in Out.
  bool is_registry(StepId id, const std::vector<const StepRecord*>& path) const {
    const auto is_result = [](const StepRecord& one) {
      const std::string_view name = text_in(one.name);
      return one.edge == Edge::attribute &&
             (name == "_oh" || name == "Out" ||
              (name.starts_with('_') && name.find_first_not_of("_0123456789") == name.npos));
    };
    if (path[0]->edge != Edge::module) return false;
    if (path.size() == 1) return 2 * through(id, is_result) >= nodes_[id].all;
    return ((path[0]->traits & kInLibrary) != 0 && has(id, kContainer)) ||
           (text_in(path[0]->name) == "__main__" && is_result(*path[1]));
  }

  const Walk& walk_;
  std::vector<Weights> nodes_;  // by step, and first the sum of the roots
  bool by_bytes_ = false;
  double total_ = 0;
};

}  // namespace

std::vector<const StepRecord*> path_to(const Walk& walk, StepId last) {
  std::vector<const StepRecord*> path;
  for (StepId id = last; id != 0; id = walk.step(id).parent) path.push_back(&walk.step(id));
  std::ranges::reverse(path);
  return path;
}

Level held_at(const Walk& walk, const Group& sites) {
  Level sum;
  for (const SiteId site : sites)
    if (const auto all = walk.held.find({site, 0}); all != walk.held.end())
      sum = {sum.objects + all->second.level.objects, sum.bytes + all->second.level.bytes};
  return sum;
}

Holders find_holders(const Profile& profile, const Group& sites, bool at_failure) {
  Holders best;
  std::pair<int, double> best_rank;
  for (const Walk& walk : profile.trace.ledger->walks().kept) {
    if (walk.time < profile.trace.from || (at_failure && walk.after_failure == 0)) continue;
    const Tree tree(walk, sites);
    if (tree.total() == 0) continue;
    const Holders found = tree.holders(at_failure);
    // That part of a walk found little says nothing.
    const bool tells = (walk.is_whole != 0 && walk.was_cut_short == 0) || found.unreached <= 0.5;
    const std::pair rank(tells ? 1 : 0, at_failure ? 0 : tree.total());
    if ((tells || !found.list.empty() || walk.was_cut_short != 0) && rank >= best_rank)
      std::tie(best, best_rank) = std::pair(found, rank);
  }
  return best;
}

}  // namespace gpuleak
