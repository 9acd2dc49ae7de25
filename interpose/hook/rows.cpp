#include "interpose/hook/rows.h"

#include <cstring>

#include "runtime/process/modules.h"
#include "runtime/record/recorder.h"
#include "runtime/record/this_thread.h"

extern "C" [[gnu::visibility("hidden")]] gpuleak::HookRow __start_gpuleak_hooks[], __stop_gpuleak_hooks[];

namespace gpuleak {
namespace {

void* entry_point(const HookRow& row, size_t slot) {
  void* entry = nullptr;
  std::memcpy(&entry, static_cast<const char*>(row.entry_points) + slot * sizeof entry, sizeof entry);
  return entry;
}

bool needs(const Module& user, const Module& library) {
  const char* names = user.dynamic_table<char>(DT_STRTAB);
  for (const auto& entry : user.dynamic_entries())
    if (entry.d_tag == DT_NEEDED && library.file_name() == names + entry.d_un.d_val) return true;
  return false;
}

}  // namespace

std::span<HookRow> hook_rows() { return {__start_gpuleak_hooks, __stop_gpuleak_hooks}; }

HookRow* find_row(const char* name) {
  const std::string_view text(name);
  if (!text.starts_with("cu") && !text.starts_with("gl") && !text.starts_with("egl") && !text.starts_with("OSMesa"))
    return nullptr;
  const uint32_t hash = name_hash(text);
  for (HookRow& row : hook_rows())
    if (row.hash == hash && text == row.name) return &row;
  return nullptr;
}

void* wrap(HookRow& row, void* real, Door door) {
  const OwnWork own_work;
  if (real == nullptr || !is_recording()) return real;
  row.reached = true;
  record({.detail = static_cast<uint32_t>(door), .op = Op::lookup});
  if (is_our_address(reinterpret_cast<uintptr_t>(real))) return real;
  for (size_t slot = 1; slot < kSlots; ++slot)
    if (row.real[slot] == real) return entry_point(row, slot);
  for (size_t slot = 1; slot < kSlots; ++slot)
    if (void* held = nullptr; row.real[slot].compare_exchange_strong(held, real) || held == real)
      return entry_point(row, slot);
  note(NoteCode::too_many_drivers, row.name);
  return real;
}

// The loader would look in the global scope, and then among the caller's own libraries. That matters when two private
// providers are loaded, such as OSMesa and libGL.
void* link_row(HookRow& row, const void* caller) {
  const OwnWork own_work;
  const auto user = module_at(reinterpret_cast<uintptr_t>(caller));
  void* chosen = nullptr;
  bool past_ours = false;
  any_module([&](const Module& module) {
    void* found = past_ours ? module.find_symbol(row.name) : nullptr;
    past_ours = past_ours || module.is_ours();
    const bool certain = found != nullptr && (was_loaded_at_start(module) || (user && needs(*user, module)));
    if (certain || chosen == nullptr) chosen = found;
    return certain;
  });
  row.reached = true;
  return row.real[0] = chosen;
}

void forget_unloaded_providers() {
  for (HookRow& row : hook_rows()) {
    row.real[0] = nullptr;
    for (auto& slot : row.real)
      if (void* real = slot; real != nullptr && !module_at(reinterpret_cast<uintptr_t>(real)))
        slot.compare_exchange_strong(real, nullptr);
  }
}

}  // namespace gpuleak
