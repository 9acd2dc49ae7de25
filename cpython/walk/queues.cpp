#include "cpython/walk/queues.h"

#include "cpython/loops/attributes.h"
#include "cpython/loops/iterators.h"

namespace gpuleak::cpython {

std::optional<uint64_t> limit_of_queue(Object owner, Object items) {
  Object type = type_of(owner);
  while (type != nullptr && name_of_type(type) != "Queue") type = at(type, kTypeBase);
  if (type == nullptr) return std::nullopt;
  Peek peek;
  for (const auto& [container, limit] : {std::pair{"queue", "maxsize"}, {"_queue", "_maxsize"}}) {
    if (peek_attribute(peek, owner, container) != items) continue;
    // 0 means that there is no limit.
    if (const auto most = read_small_int(peek, peek_attribute(peek, owner, limit)); most > 0) return most;
  }
  return std::nullopt;
}

}  // namespace gpuleak::cpython
