// A graph's allocation node holds memory from each launch until that memory is freed, by a call or by a free node.
//
// The memory nodes of a graph are kept in a plan of their own, which an executable graph holds after the graph has
// gone.
#include <algorithm>
#include <vector>

#include "ledger/ledger.h"

namespace gpuleak {

// The graph's handle may come back for another graph, so the plan loses its name even if it lives on.
void Ledger::forget_plan(uint64_t graph) {
  const ObjectId plan = find_global(Resource::graph_plan, graph);
  if (plan == 0) return;
  graph_.forget_name(plan);
  graph_.release(plan, 0);
}

void Ledger::add_graph_node(const Event& event) {
  constexpr uint64_t kChildSlots = 1ULL << 63;  // the others are addresses

  const ObjectId child = event.resource == Resource::graph_plan ? find_global(event.resource, event.handle) : 0;
  if (event.resource == Resource::graph_plan && child == 0) return;
  const ObjectId plan = assume(Resource::graph_plan, event.related);
  if (plan == 0 || plan == child) return;
  if (child != 0) return graph_.hold(plan, kChildSlots | event.sequence, child);

  // What a graph allocates and frees again never outlasts a launch.
  if (event.bytes == 0 && graph_.held(plan, event.handle) != 0) return graph_.hold(plan, event.handle, 0);
  ++totals_.graph_allocations;
  const ObjectId node = graph_.add({.key = {event.handle},
                                    .bytes = event.bytes,
                                    .stack = event.stack,
                                    .references = 1,
                                    .resource = Resource::graph_node,
                                    .device = event.device},
                                   0);
  graph_.hold(plan, event.handle, node);
  graph_.release(node, 0);
}

void Ledger::launch_graph(const Event& event) {
  constexpr size_t kMostPlans = 4096;  // only a damaged trace has plans that hold each other

  std::vector<ObjectId> plans{graph_.held(find_global(Resource::graph_exec, event.handle), kPlanSlot)};
  std::vector<ObjectRecord> nodes;
  for (size_t at = 0; at < std::min(plans.size(), kMostPlans) && plans[at] != 0; ++at) {
    graph_.filter_links(plans[at], [&](const Link& link) {
      if (graph_[link.target].resource == Resource::graph_plan) plans.push_back(link.target);
      if (graph_[link.target].resource == Resource::graph_node) nodes.push_back(graph_[link.target]);
      return false;
    });
  }
  std::stable_partition(nodes.begin(), nodes.end(), [](const ObjectRecord& node) { return node.bytes != 0; });
  for (const ObjectRecord& node : nodes) {
    if (!make_room()) return;
    Event effect = event;
    effect.stack = node.stack;
    effect.handle = node.key.handle;
    effect.bytes = node.bytes;
    effect.device = node.device;
    effect.resource = Resource::graph_allocation;
    if (node.bytes != 0) {
      acquire(effect);
    } else if (const ObjectId memory = find_global(effect.resource, effect.handle)) {
      graph_.release(memory, 0);
    }
    settle_pool_cache(node.device);
  }
}

}  // namespace gpuleak
