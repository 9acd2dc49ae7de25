#include "cpython/loops/attributes.h"

#include "support/lossy_cache.h"

namespace gpuleak::cpython {
namespace {

// The values are beside their keys, unless the class shares its keys.
struct Table {
  Object keys = nullptr, values = nullptr;
};

Table table_of_dict(Peek& peek, Object dict, int minor) {
  const Object values = peek.at(dict, kDictValues);
  return {peek.at(dict, kDictKeys), values != nullptr && minor >= 13 ? values + kValuesItems : values};
}

Table table_of(Peek& peek, Object instance, int minor) {
  const ObjectLayout objects{minor};
  const Object type = peek.at(instance, kObjectType);
  if (minor <= 10) return table_of_dict(peek, peek.at(instance, peek.at<ptrdiff_t>(type, kTypeDictOffset)), minor);
  const Object keys = peek.at(type, objects.type_shared_keys);
  if (minor >= 13) {
    const Object values = instance + kObjectHeader;
    if ((peek.at<uint32_t>(type, kTypeFlags) & kInlineValues) != 0 && peek.at<uint8_t>(values, kValuesAreValid) != 0)
      return {keys, values + kValuesItems};
  } else if (const auto word = peek.at<uintptr_t>(instance, objects.managed_values);
             minor == 11 ? word != 0 : (word & 1) != 0) {
    return {keys, reinterpret_cast<Object>(word + (word & 1))};
  }
  return table_of_dict(peek, peek.at(instance, kManagedDictSlot), minor);
}

struct Entries {
  Object first_key;
  ptrdiff_t size, count;
};

Entries entries_of(Peek& peek, Object keys, int minor) {
  constexpr ptrdiff_t kMostEntries = 128;
  if (minor >= 11) {
    const ptrdiff_t index_bytes = ptrdiff_t{1} << (peek.at<uint8_t>(keys, kKeysIndexBytesLog) & 15);
    return {keys + kKeysIndices + index_bytes, kKeysEntry,
            std::min(peek.at<ptrdiff_t>(keys, kKeysCount), kMostEntries)};
  }
  // A small table has a byte for each index, and an entry begins with a hash.
  const auto indices = peek.at<ptrdiff_t>(keys, kOldKeysSize);
  if (indices < 0 || indices > kMostEntries) return {};
  return {keys + kOldKeysIndices + indices + 8, kOldKeysEntry,
          std::min(peek.at<ptrdiff_t>(keys, kOldKeysCount), indices)};
}

}  // namespace

Object peek_attribute(Peek& peek, Object instance, std::string_view name) {
  static constinit LossyCache<4> last_places{};
  const PythonLayout& layout = *python_runtime.layout;
  if (layout.free_threaded) return nullptr;
  const Table table = table_of(peek, instance, layout.minor);
  const Entries entries = entries_of(peek, table.keys, layout.minor);
  // Each key that is compared costs a system call, so the search begins where it last succeeded.
  const uint64_t key = hash_bytes(name.data(), name.size(), peek.at<uintptr_t>(instance, kObjectType));
  const auto last = static_cast<ptrdiff_t>(last_places.find(key));
  for (ptrdiff_t tried = 0; tried < entries.count; ++tried) {
    const ptrdiff_t index = (last + tried) % entries.count;
    const Object text = peek.at(entries.first_key, index * entries.size);
    if (text == nullptr || !peek.has_text(text + layout.ascii_text, name)) continue;
    if (last == 0 && index != 0) last_places.remember(key, index);
    return table.values != nullptr ? peek.at(table.values, 8 * index)
                                   : peek.at(entries.first_key, index * entries.size + 8);
  }
  return nullptr;
}

}  // namespace gpuleak::cpython
