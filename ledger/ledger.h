// Pairs acquires with releases by each API's rules. The reporter runs it over every trace. The recorder runs the same
// code only to fold a long event log into a checkpoint, so a folded trace gives the report that the whole log would.
#pragma once

#include "ledger/object_graph.h"
#include "runtime/format/records.h"
#include "runtime/format/stop.h"

namespace gpuleak {

class RecordWriter {
 public:
  virtual bool write(RecordType type, Bytes payload) = 0;

 protected:
  ~RecordWriter() = default;
};

class Ledger {
 public:
  enum class Status { ok, not_mine, malformed, out_of_memory };

  // Takes a trace's records in order: those of a checkpoint, if there is one, and then events.
  Status read(const Record& record);
  Status apply(const Event& event);

  [[nodiscard]] bool write_checkpoint(RecordWriter& writer);
  [[nodiscard]] bool restart_history(uint64_t time);

  bool is_over_limits() const { return graph_.objects().size() > kMostObjects || history_.sites().size() > kMostSites; }
  const Totals& totals() const { return totals_; }
  const History& history() const { return history_; }

 private:
  // Slots of the holds that the ledger makes itself; events use 32 bits.
  static constexpr uint64_t kShareGroup = 1ULL << 32, kContext = kShareGroup + 1, kDraw = kShareGroup + 2,
                            kRead = kShareGroup + 3, kBacking = kShareGroup + 4;

  bool make_room() { return history_.make_room() && graph_.make_room() && mappings_.make_room(2); }
  void dispatch(const Event& event);

  // Finding things
  ObjectId find_global(Resource resource, uint64_t handle) const;
  ObjectId assume(Resource resource, uint64_t handle);
  ObjectId context_of(const Event& event, Resource resource);
  ObjectId owner_of(const Event& event, Resource resource);
  ObjectKey key_of(const Event& event, Resource resource, uint64_t handle);
  ObjectId find_ended(const Event& event, Resource resource, uint64_t handle);
  uint64_t call_began(const Event& event) const;

  // Counting
  SiteId visit_site(const Event& event, SiteKey key, ObjectId context);
  bool first_visit(ObjectId visitor, SiteId site);
  void count(const Event& event, Measure measure, Misuse misuse = Misuse::none);

  // Any API
  ObjectId acquire(const Event& event);
  void retain(const Event& event);
  void release(const Event& event);

  // cuda_rules.cpp
  void unmap_range(const Event& event);
  void before_cuda_release(const Event& event, ObjectId object);

  // gl_rules.cpp
  void join_share_group(ObjectId context, ObjectId shared_with);
  ObjectId named_by_use(const Event& event);
  void resize(const Event& event);
  void generate_mipmaps(const Event& event);
  void hold(const Event& event);
  void detach(const Event& event);
  void make_current(const Event& event);

  // host_rules.cpp
  size_t first_mapping_ending_after(uint64_t address);
  void index_mapping(ObjectId id);
  void unmap_host_range(uint64_t start, uint64_t bytes, uint64_t born_by);

  // pool_rules.cpp
  void survey_pool(int8_t device);

  // meter_rules.cpp
  SiteId meter_site(Meter meter, int8_t device);
  void set_meter(Meter meter, int8_t device, uint64_t bytes);
  uint64_t traced_on(int8_t device);
  void read_meter(const Event& event);
  void read_probe(const Event& event);

  // thread_rules.cpp
  void thread_started(const Event& event, ObjectId thread);
  void thread_named(const Event& event);
  void thread_exited(const Event& event);

  Totals totals_;
  History history_{totals_};
  ObjectGraph graph_{history_};
  PageVector<ObjectId> mappings_;  // of the host, by address
  bool restoring_ = true;
};

}  // namespace gpuleak
