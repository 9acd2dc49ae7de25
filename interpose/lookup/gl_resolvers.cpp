// The resolvers of EGL, GLX and OSMesa.
#include "interpose/hook/hook.h"

namespace gpuleak {
namespace {

using Function = void (*)();
using Resolver = Function (*)(const char*);

constexpr auto kResolve = [](Call& call, const char* name) {
  if (HookRow* row = name == nullptr ? nullptr : find_row(name))
    call.result = word(wrap(*row, reinterpret_cast<void*>(call.result), Lookup::resolver));
};

}  // namespace

GPULEAK_HOOK(eglGetProcAddress, Resolver, Call, {}, kResolve);
GPULEAK_HOOK(glXGetProcAddress, Resolver, Call, {}, kResolve);
GPULEAK_HOOK(glXGetProcAddressARB, Resolver, Call, {}, kResolve);
GPULEAK_HOOK(OSMesaGetProcAddress, Resolver, Call, {}, kResolve);

}  // namespace gpuleak
