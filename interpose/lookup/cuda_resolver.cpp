// The third door, for CUDA. One name gives different functions by version and flag, so the real resolver answers
// first, and its answer is wrapped only if we know which variant it is.
#include <cstring>

#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

// Not CUDA_VERSION: building with newer headers adds no rows.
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
    HookRow* row = find_variant(name, version, (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0);
    if (row == nullptr) return;
    if (version > kNewestKnownVersion && *function != newest_known(name, flags)) {
      if (row->variant.acquires_or_releases) note(NoteCode::unknown_variant, name);
      return;
    }
    *function = wrap(*row, *function, Door::resolver);
  }

 private:
  void* newest_known(const char* name, cuuint64_t flags) {
    void* function = nullptr;
    // The first resolver ignores the last argument.
    reinterpret_cast<PFN_cuGetProcAddress_v12000>(const_cast<void*>(real()))(name, &function, kNewestKnownVersion,
                                                                             flags, nullptr);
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
