// The storage requests that one context's driver has lately granted, and how it stored them.
#pragma once

#include "interpose/gl/formats.h"

namespace gpuleak {

struct Grant {
  uint64_t request;  // a hash, never 0
  TexelBlock block;
  uint16_t samples;
};

// Zeroed memory is a new context's state.
class Grants {
 public:
  const Grant* find(uint64_t request) const {
    const Grant& grant = grants_[(request >> 32) % grants_.size()];
    return grant.request == request ? &grant : nullptr;
  }
  void add(const Grant& grant) { grants_[(grant.request >> 32) % grants_.size()] = grant; }

 private:
  std::array<Grant, 256> grants_;
};

}  // namespace gpuleak
