// Turns a row into the functions that the traced program calls.
//
// A row gives a symbol, its type from the vendor's header, a Call class and a meaning. The meaning is a lambda that
// takes the Call and as many of the leading arguments as it needs, and runs after the real call has succeeded.
// What the driver calls from inside a hooked call is only forwarded, so one call is one event however it is layered.
#pragma once

#include <tuple>
#include <utility>

#include "interpose/hook/call.h"
#include "interpose/hook/rows.h"

namespace gpuleak {

template <class Meaning, class CallType, class Arguments, size_t... kIndex>
[[gnu::always_inline]] inline void apply_leading(Meaning meaning, CallType& call, const Arguments& arguments,
                                                 std::index_sequence<kIndex...>) {
  if constexpr (std::is_invocable_v<Meaning, CallType&, std::tuple_element_t<kIndex, Arguments>...>) {
    meaning(call, std::get<kIndex>(arguments)...);
  } else {
    static_assert(sizeof...(kIndex) > 0, "the meaning does not fit the function's parameters");
    apply_leading(meaning, call, arguments, std::make_index_sequence<sizeof...(kIndex) - 1>());
  }
}

template <HookRow& kRow, class Pointer, class CallType, auto kMeaning>
struct Hook;

template <HookRow& kRow, class R, class... A, class CallType, auto kMeaning>
struct Hook<kRow, R (*)(A...), CallType, kMeaning> {
  using Pointer = R (*)(A...);
  using Caller = CallType;

  static R from_word(uint64_t value) {
    if constexpr (std::is_pointer_v<R>) {
      return reinterpret_cast<R>(value);
    } else {
      return static_cast<R>(value);
    }
  }

  [[gnu::noinline]] static R invoke(A... arguments, void* address) {
    const auto real = reinterpret_cast<Pointer>(address);
    if (real == nullptr) return from_word(CallType::kAbsent);
    if (is_in_hook() || !is_recording()) return real(arguments...);
    this_thread.driver_call = mark_frame();
    CallType call(kRow.name, address);
    if constexpr (requires { call.before(arguments...); }) call.before(arguments...);
    if constexpr (std::is_void_v<R>) {
      real(arguments...);
    } else {
      call.result = word(real(arguments...));
    }
    const OwnWork own_work;
    this_thread.driver_call = {};
    if (call.finish()) apply_leading(kMeaning, call, std::tuple<A...>(arguments...), std::index_sequence_for<A...>());
    return from_word(call.result);
  }

  template <size_t kSlot>
  static R looked_up(A... arguments) {
    return invoke(arguments..., kRow.real[kSlot].load(std::memory_order_relaxed));
  }

  [[gnu::always_inline]] static R linked(const void* caller, A... arguments) {
    void* real = kRow.real[0].load(std::memory_order_relaxed);
    return invoke(arguments..., real != nullptr ? real : link_row(kRow, caller));
  }

  static constexpr std::array<Pointer, kSlots> entry_points(Pointer exported) {
    return {exported, looked_up<1>, looked_up<2>, looked_up<3>, looked_up<4>, looked_up<5>};
  }
};

}  // namespace gpuleak

// Only a macro can spell a C symbol. The friend definition gives that symbol its parameters without naming them.
// Its size is given as 1, or the loader would complain when it copies a variable of the same name into the program.
#define GPULEAK_HOOK(symbol, Pointer, CallType, variant, ...)                                                          \
  namespace hook_##symbol {                                                                                            \
    extern HookRow row;                                                                                                \
    constexpr auto kMeaning = __VA_ARGS__;                                                                             \
    using This = Hook<row, Pointer, CallType, kMeaning>;                                                               \
    std::remove_pointer_t<Pointer> exported asm("hook." #symbol);                                                      \
    asm(".globl " #symbol "; .type " #symbol ", %function; .set " #symbol ", hook." #symbol "; .size " #symbol ", 1"); \
    template <class>                                                                                                   \
    struct Export;                                                                                                     \
    template <class R, class... A>                                                                                     \
    struct Export<R (*)(A...)> {                                                                                       \
      friend R exported(A... arguments) { return This::linked(__builtin_return_address(0), arguments...); }            \
    };                                                                                                                 \
    template struct Export<Pointer>;                                                                                   \
    constexpr auto kEntryPoints = This::entry_points(exported);                                                        \
    [[gnu::used, gnu::section("gpuleak_hooks")]] constinit HookRow row{#symbol, name_hash(#symbol), &kEntryPoints,     \
                                                                       variant};                                       \
  }                                                                                                                    \
  static_assert(true)
