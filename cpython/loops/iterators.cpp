#include "cpython/loops/iterators.h"

#include "cpython/loops/attributes.h"
#include "support/lossy_cache.h"

namespace gpuleak::cpython {
namespace {

enum class Sort : uint8_t {
  other = 1,
  integer,
  range,
  range_iterator,
  sequence,
  sequence_iterator,
  indexer,
  reversed_list,
  dict_iterator,
  set_iterator,
  enumerate,
  zip,
  map,
  islice,
  count,
  generator,
  loader,
};

constexpr auto kSorts = std::to_array<std::pair<std::string_view, Sort>>({
    {"int", Sort::integer},
    {"range", Sort::range},
    {"range_iterator", Sort::range_iterator},
    {"list", Sort::sequence},
    {"tuple", Sort::sequence},
    {"list_iterator", Sort::sequence_iterator},
    {"tuple_iterator", Sort::sequence_iterator},
    {"iterator", Sort::indexer},
    {"list_reverseiterator", Sort::reversed_list},
    {"dict_keyiterator", Sort::dict_iterator},
    {"dict_valueiterator", Sort::dict_iterator},
    {"dict_itemiterator", Sort::dict_iterator},
    {"set_iterator", Sort::set_iterator},
    {"enumerate", Sort::enumerate},
    {"zip", Sort::zip},
    {"map", Sort::map},
    {"itertools.islice", Sort::islice},
    {"itertools.count", Sort::count},
    {"generator", Sort::generator},
    {"_SingleProcessDataLoaderIter", Sort::loader},
    {"_MultiProcessingDataLoaderIter", Sort::loader},
});

constinit LossyCache<32> sorts_by_type{};

const PythonLayout& layout() { return *python_runtime.layout.load(std::memory_order_relaxed); }

bool is_alive(Peek& peek, Object object) {
  if (!layout().free_threaded) return peek.at<uint32_t>(object, kObjectReferences) != 0;
  return peek.at<uint32_t>(object, layout().object_own_references) != 0 ||
         peek.at<int64_t>(object, layout().object_shared_references) >> kSharedReferenceShift > 0;
}

Sort sort_of(Peek& peek, Object object) {
  const Object type = peek.at(object, layout().object_type);
  if (type == nullptr || !is_alive(peek, object)) return Sort::other;
  const uint64_t key = mix(address_generation(), reinterpret_cast<uintptr_t>(type));
  if (const uint64_t known = sorts_by_type.find(key)) return static_cast<Sort>(known);
  const Object name = peek.at(type, layout().after_header(kTypeName));
  const auto row = std::ranges::find_if(kSorts, [&](const auto& one) { return peek.has_text(name, one.first); });
  const Sort sort = row != kSorts.end() ? row->second : Sort::other;
  sorts_by_type.remember(key, static_cast<uint64_t>(sort));
  return sort;
}

// From 3.14 the low bits of a reference in a frame are a tag.
Object untagged(uintptr_t word) { return reinterpret_cast<Object>(word & ~uintptr_t{1}); }

std::optional<int> place_in(Peek& peek, const char* frame, Object code) {
  if (untagged(peek.at<uintptr_t>(frame, layout().frame_code)) != code) return std::nullopt;
  if (layout().minor <= 10) return peek.at<int>(frame, layout().frame_instruction) / (layout().minor == 9 ? 2 : 1);
  Object bytecode = code + layout().code_bytecode;
  if (layout().code_copies != PythonLayout::kAbsent)
    bytecode = peek.at(peek.at(code, layout().code_copies),
                       kCopiesEntries + 8L * peek.at<int32_t>(frame, layout().frame_copy_index));
  return static_cast<int>((peek.at(frame, layout().frame_instruction) - bytecode) / 2);
}

bool has_finished(Peek& peek, Object generator) {
  return !is_alive(peek, generator) || peek.at<int8_t>(generator, layout().generator_state) >= layout().state_finished;
}

class Reader {
 public:
  Reader(Peek& peek, Shapes& shapes) : peek_(peek), shapes_(shapes) {}

  std::optional<Progress> of_loop(const char* frame, const LoopShape& loop) {
    if (loop.slot == LoopShape::kUnknown) return std::nullopt;
    const Object iterator = variable(frame, loop.slot);
    if (layout().slots_of_for == 1 || sort_of(peek_, iterator) != Sort::sequence) {
      auto progress = of(iterator, loop.origin);
      if (progress) progress->iterator = iterator;
      return progress;
    }
    // 3.15 makes no iterator for a list or a tuple, and keeps a tagged index beside it.
    const int64_t index = peek_.at<int64_t>(frame, layout().frame_slots + 8L * (loop.slot + 1)) >> kTaggedIntShift;
    return Progress{index, length(iterator) - index};
  }

 private:
  Object variable(const char* frame, int slot) {
    return untagged(peek_.at<uintptr_t>(frame, layout().frame_slots + 8L * slot));
  }
  int64_t length(Object sequence) { return peek_.at<int64_t>(sequence, layout().object_length); }
  // Anything larger is nonsense, and could overflow.
  int64_t number(Object object, ptrdiff_t offset) {
    constexpr int64_t kLargest = int64_t{1} << 60;
    return std::clamp(peek_.at<int64_t>(object, layout().after_header(static_cast<int>(offset))), -kLargest, kLargest);
  }
  Object member(Object object, ptrdiff_t offset) {
    return peek_.at(object, layout().after_header(static_cast<int>(offset)));
  }

  // `origin` is where a range or a count began.
  std::optional<Progress> of(Object iterator, int32_t origin = 0) {
    if (--steps_left_ < 0) return std::nullopt;
    switch (sort_of(peek_, iterator)) {
      case Sort::range_iterator: return of_range(iterator, origin);
      case Sort::sequence_iterator: {
        const int64_t index = number(iterator, kIteratorIndex);
        const Object sequence = member(iterator, kIteratorSequence);
        if (sequence == nullptr) return std::nullopt;
        return Progress{index, length(sequence) - index};
      }
      case Sort::indexer: return Progress{number(iterator, kIteratorIndex), std::nullopt};
      case Sort::reversed_list:
        return from_the_end(length(member(iterator, kIteratorSequence)), number(iterator, kIteratorIndex) + 1);
      case Sort::dict_iterator:
        return from_the_end(number(iterator, kTableIteratorSize), number(iterator, kDictIteratorLeft));
      case Sort::set_iterator:
        return from_the_end(number(iterator, kTableIteratorSize), number(iterator, kSetIteratorLeft));
      case Sort::enumerate: return of_enumerate(iterator);
      case Sort::zip: return of_all(member(iterator, kZipIterators));
      case Sort::map: return of_all(member(iterator, kMapIterators));
      case Sort::islice: return of_slice(iterator);
      case Sort::count: return of_count(iterator);
      case Sort::loader: return of_loader(iterator);
      case Sort::generator: return of_generator(iterator);
      default: return std::nullopt;
    }
  }

  static Progress from_the_end(int64_t size, int64_t left) { return {size - left, left}; }

  std::optional<Progress> of_range(Object iterator, int32_t origin) {
    const int64_t left = number(iterator, layout().range_length), first = number(iterator, kIteratorIndex);
    if (layout().minor <= 11) return Progress{first, left - first};
    const int64_t step = number(iterator, kRangeStep);
    if (step == 0) return std::nullopt;
    if (origin == LoopShape::kUnknown || (first - origin) / step < 0) return Progress{-left - 1, left, false};
    return Progress{(first - origin) / step, left};
  }

  // A count does not keep its first value.
  std::optional<Progress> of_count(Object counter) {
    if (read_small_int(peek_, member(counter, kCountStep)) != 1) return std::nullopt;
    return Progress{number(counter, kIteratorIndex), std::nullopt, false};
  }

  // PyTorch's DataLoader.
  std::optional<Progress> of_loader(Object loader) {
    const auto taken = read_small_int(peek_, peek_attribute(peek_, loader, "_num_yielded"));
    return taken ? std::optional(Progress{*taken, std::nullopt}) : std::nullopt;
  }

  // Its index may have begun anywhere, so what it counts is asked first.
  std::optional<Progress> of_enumerate(Object iterator) {
    const auto inner = of(member(iterator, kIteratorSequence), LoopShape::kUnknown);
    if (inner && inner->is_from_start) return inner;
    return Progress{number(iterator, kIteratorIndex), inner ? inner->left : std::nullopt, false};
  }

  std::optional<Progress> of_all(Object iterators) {
    std::optional<Progress> all;
    bool knows_every_length = true;
    for (int64_t index = 0; index < std::min<int64_t>(length(iterators), 4); ++index) {
      const auto one = of(peek_.at(iterators, layout().tuple_first + 8 * index));
      knows_every_length &= one && one->left;
      if (!one) continue;
      const auto left = all && all->left && one->left ? std::min(all->left, one->left) : one->left;
      // A range that did not begin at 0 seems to be further on than it is.
      if (!all || !all->is_from_start || (one->is_from_start && one->taken < all->taken)) all = one;
      all->left = left;
    }
    if (all && !knows_every_length) all->left.reset();
    return all;
  }

  std::optional<Progress> of_slice(Object slice) {
    const int64_t taken = number(slice, kSliceTaken), stop = number(slice, kSliceStop);
    if (number(slice, kSliceStep) != 1) return std::nullopt;
    const auto inner = of(member(slice, kSliceIterator));
    std::optional<int64_t> left = inner ? inner->left : std::nullopt;
    if (stop >= 0) left = std::min(left.value_or(INT64_MAX), stop - taken);
    return Progress{taken, left};
  }

  // One that yields once for each item of its only loop, as tqdm's does, has got as far as that loop has.
  std::optional<Progress> of_generator(Object generator) {
    const bool has_own_frame = layout().minor >= 11;
    if (has_own_frame && has_finished(peek_, generator)) return std::nullopt;
    const char* frame =
        has_own_frame ? generator + layout().generator_frame : peek_.at(generator, layout().generator_frame);
    const Object code = untagged(peek_.at<uintptr_t>(frame, layout().frame_code));
    // A generator that is alive keeps its code alive.
    if (peek_.at(code, layout().object_type) != python_runtime.code_type || !is_alive(peek_, code)) return std::nullopt;
    const auto place = place_in(peek_, frame, code);
    std::optional<LoopShape> only;
    for (const LoopShape& loop : shapes_.loops_of(shapes_.of(code))) {
      if (!place || !loop.contains(*place)) continue;
      if (only || !loop.yields_once || !loop.has_in_body(*place)) return std::nullopt;
      only = loop;
    }
    if (!only) return std::nullopt;
    if (only->origin == 0) only->origin = origin_among_variables(frame, *only);
    auto progress = of_loop(frame, *only);
    if (progress && only->can_break) progress->left.reset();
    return progress;
  }

  // A generator that was handed a range, as in tqdm(range(5, 10)), has it in a variable.
  int32_t origin_among_variables(const char* frame, const LoopShape& loop) {
    constexpr int kMostVariables = 4;
    if (layout().minor <= 11 || sort_of(peek_, variable(frame, loop.slot)) != Sort::range_iterator) return 0;
    for (int slot = 0; slot < std::min(loop.slot, kMostVariables); ++slot) {
      const Object range = variable(frame, slot);
      if (sort_of(peek_, range) == Sort::range)
        return static_cast<int32_t>(read_small_int(peek_, member(range, kRangeStart)).value_or(LoopShape::kUnknown));
    }
    return 0;
  }

  Peek& peek_;
  Shapes& shapes_;
  int steps_left_ = 8;
};

}  // namespace

std::optional<Progress> read_progress(Peek& peek, Shapes& shapes, const char* frame, int place, const LoopShape& loop) {
  constexpr int64_t kMostItems = int64_t{1} << 40;
  if (!loop.has_in_body(place)) return std::nullopt;
  auto progress = Reader(peek, shapes).of_loop(frame, loop);
  if (!progress || (progress->is_from_start && (progress->taken < 0 || progress->taken > kMostItems)))
    return std::nullopt;
  if (progress->left && (*progress->left < 0 || *progress->left > kMostItems)) progress->left.reset();
  return progress;
}

std::optional<int> place_of_suspended(Peek& peek, const char* frame, Object code) {
  const bool has_ended =
      layout().minor >= 11 ? has_finished(peek, frame - layout().generator_frame) : !is_alive(peek, frame);
  return has_ended ? std::nullopt : place_in(peek, frame, code);
}

std::optional<int64_t> read_small_int(Peek& peek, Object number) {
  if (sort_of(peek, number) != Sort::integer) return std::nullopt;
  // From 3.12 the size is above three bits, of which the lower two are 1 for zero and 2 for a negative number.
  const auto size = peek.at<int64_t>(number, layout().object_length);
  const int64_t digits = layout().minor <= 11 ? size : (size & 3) == 2 ? -1 : size >> 3;
  if (digits != 0 && digits != 1) return std::nullopt;
  return digits * peek.at<uint32_t>(number, layout().after_header(kIntDigits));
}

}  // namespace gpuleak::cpython
