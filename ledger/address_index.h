// Finds the traced memory that an address lies in. It is filled only once somebody asks.
#pragma once

#include <map>

#include "ledger/object_graph.h"

namespace gpuleak {

class AddressIndex {
 public:
  // Objects of one tier never overlap.
  enum class Tier { large_blocks, driver, address_ranges, heap, count };

  explicit AddressIndex(ObjectGraph& graph) : graph_(graph) {}

  void add(ObjectId id);
  ObjectId find(Tier tier, uint64_t address);

  static uint64_t length_of(const Object& object) {
    return object.resource == Resource::heap ? object.block_bytes : object.bytes;
  }

 private:
  void fill();

  ObjectGraph& graph_;
  // By their start. An entry is not told when its object ends, and is dropped when it is next met.
  std::array<std::map<uint64_t, ObjectId>, static_cast<size_t>(Tier::count)> tiers_;
  size_t additions_ = 0;
  bool is_filled_ = false;
};

}  // namespace gpuleak
