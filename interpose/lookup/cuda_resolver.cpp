// CUDA's resolver. One name gives different functions by version and flag, so the real resolver answers
// first, and its answer is wrapped only if we know which variant it is.
#include <cstring>

#include "interpose/cuda/cuda_call.h"
#include "interpose/hook/passage.h"

namespace gpuleak {
namespace {

// Up to here the rows are complete, and a few are newer. Not CUDA_VERSION: building with newer headers adds no rows.
constexpr int kNewestKnownVersion = 13000;

HookRow* find_variant(const char* family, int version, bool per_thread_stream) {
  const auto rank = [](const Variant& variant) { return std::pair(variant.per_thread_stream, variant.since); };
  HookRow* best = nullptr;
  for (HookRow& row : hook_rows()) {
    const Variant& variant = row.variant;
    if (variant.family == nullptr || variant.since > version || (variant.per_thread_stream && !per_thread_stream) ||
        std::strcmp(variant.family, family) != 0)
      continue;
    if (best == nullptr || rank(best->variant) < rank(variant)) best = &row;
  }
  return best;
}

class ResolverCall : public Call {
 public:
  static constexpr uint64_t kAbsent = CUDA_ERROR_NOT_FOUND;

  using Call::Call;
  bool finish() const { return result == CUDA_SUCCESS; }

  void answer(const char* name, void** function, int version, cuuint64_t flags) {
    if (name == nullptr || function == nullptr || *function == nullptr) return;
    const bool per_thread_stream = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    HookRow* row = find_variant(name, version, per_thread_stream);
    if (row == nullptr) return;
    // A driver that is older than the version asked for gives the newest form that it has.
    while (HookRow* older = find_variant(name, row->variant.since - 1, per_thread_stream)) {
      if (*function != resolved_at(row->variant.since - 1, name, flags)) break;
      row = older;
    }
    const int known = std::max<int>(kNewestKnownVersion, row->variant.since);
    if (version > known && row->untraced_because == nullptr && *function != resolved_at(known, name, flags)) {
      if (row->variant.acquires_or_releases) *function = noting_calls(*row, *function, NoteCode::unknown_variant);
      return;
    }
    *function = wrap(*row, *function, Lookup::resolver);
  }

 private:
  void* resolved_at(int version, const char* name, cuuint64_t flags) {
    void* function = nullptr;
    // The first resolver ignores the last argument.
    reinterpret_cast<PFN_cuGetProcAddress_v12000>(const_cast<void*>(real()))(name, &function, version, flags, nullptr);
    return function;
  }
};

constexpr auto kAnswer = [](ResolverCall& call, const char* name, void** function, int version, cuuint64_t flags) {
  call.answer(name, function, version, flags);
};

}  // namespace

CUDA_HOOK_AS(ResolverCall, cuGetProcAddress, 11030, , kAnswer);
CUDA_HOOK_AS(ResolverCall, cuGetProcAddress, 12000, _v2, kAnswer);

}  // namespace gpuleak
