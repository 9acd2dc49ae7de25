// What is alive, and why. An object ends when it has no references left and nothing holds it; what it owns is
// released with it, and what it holds is let go. Every change of level goes to the History.
#pragma once

#include "ledger/history.h"

namespace gpuleak {

struct Object : ObjectRecord {
  ObjectId owner = 0;
  ObjectId first_child = 0, previous = 0, next = 0;
  uint32_t first_link = 0;
  uint32_t holders = 0;
  bool deferred = false;
};

struct Link : LinkRecord {
  uint32_t previous = 0, next = 0;
};

class ObjectGraph {
 public:
  explicit ObjectGraph(History& history) : history_(history) {}

  // Room for all that one event can add. References into the graph stay valid until the next call.
  [[nodiscard]] bool make_room();

  ObjectId find(const ObjectKey& key) const { return ids_.find(key); }
  Object& operator[](ObjectId id) { return objects_[id]; }
  std::span<const Object> objects() const { return objects_.view(); }  // by id; unused ones have Resource::none

  // An object that had the same key must be gone from the driver, so it is released.
  ObjectId add(const ObjectRecord& record, ObjectId owner);
  void release(ObjectId id, uint64_t stack);
  void release_children(ObjectId id, uint64_t born_by, uint64_t stack);
  void forget_name(ObjectId id);
  void set_bytes(ObjectId id, uint64_t bytes);

  // Target 0 empties the slot.
  void hold(ObjectId holder, uint64_t slot, ObjectId target);
  ObjectId held(ObjectId holder, uint64_t slot) const;

  Link* find_link(const LinkKey& key);
  Link& add_link(const LinkRecord& record);

  // Shows each of the object's links to `visit`, and removes those for which it returns true.
  template <class Visit>
  void filter_links(ObjectId holder, Visit visit) {
    for (uint32_t at = objects_[holder].first_link; at != 0;) {
      const uint32_t next = links_[at].next;
      if (visit(links_[at])) remove_link(at);
      at = next;
    }
    bury();
  }

  void renumber_sites(std::span<const SiteId> new_ids);

  bool restore(const ObjectRecord& record);
  bool restore(const LinkRecord& record);

 private:
  ObjectId insert(const ObjectRecord& record);
  void adopt(ObjectId owner, ObjectId child);
  void orphan(ObjectId child);
  void drop_references(ObjectId id, uint64_t stack);
  void condemn(ObjectId id);
  void bury();
  void remove_link(uint32_t index);

  History& history_;
  PageVector<Object> objects_;
  PageMap<ObjectKey> ids_;
  PageVector<Link> links_;
  PageMap<LinkKey> link_ids_;
  ObjectId free_objects_ = 0;
  uint32_t free_links_ = 0;
  ObjectId condemned_ = 0;  // a list, so that a chain of endings needs no recursion
};

}  // namespace gpuleak
