// Counts PyTorch's backward passes, on any device and from any language.
#include "interpose/pool/diversion.h"
#include "interpose/pool/frameworks.h"
#include "runtime/record/this_thread.h"

namespace gpuleak {
namespace {

// The engine calls this at the start of each pass, on the thread that asked for the pass. Unlike the functions around
// it, it has no argument whose type changes between releases.
constexpr const char* kStartsPass = "_ZN5torch8autograd6Engine30initialize_device_threads_poolEv";

void count_pass(void (*real)(void*), void* engine) {
  ++this_thread.backward_passes;
  real(engine);
}

}  // namespace

void attach_to_autograd(const Module& module) {
  const void* real = module.find_symbol(kStartsPass);
  if (const void* wrapper = real != nullptr ? Diversion<count_pass>::entry_for(real) : nullptr)
    replace_imports(module, kStartsPass, wrapper);
}

}  // namespace gpuleak
