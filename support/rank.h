// A process's rank in its job, as the innermost launcher gave it.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/system.h"

namespace gpuleak {

// In the order in which launchers are usually nested, from the inside.
inline constexpr std::array kRankVariables{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
using Ranks = std::array<int32_t, kRankVariables.size()>;  // -1 for one that is not set

inline int32_t parse_rank(const char* text) {
  char* end = nullptr;
  const long rank = std::strtol(text, &end, 10);
  return end != text && *end == '\0' && rank >= 0 && rank <= INT32_MAX ? static_cast<int32_t>(rank) : -1;
}

// Those that a process was started with. False if its environment cannot be read.
inline bool read_ranks_of(int pid, Ranks& ranks) {
  std::array<char, 48> entry{};
  std::snprintf(entry.data(), entry.size(), "/proc/%d/environ", pid);
  const Descriptor file(entry.data(), O_RDONLY);
  ranks.fill(-1);
  std::array<char, 1024> piece;
  for (size_t size = 0, length = 0; file && (size = file.read(piece.data(), piece.size())) != 0;) {
    for (const char letter : std::string_view(piece.data(), size)) {
      entry[length] = letter;
      length = letter == '\0' ? 0 : std::min(length + 1, entry.size() - 1);
      const char* equals = letter == '\0' ? std::strchr(entry.data(), '=') : nullptr;
      for (size_t which = 0; equals != nullptr && which < ranks.size(); ++which)
        if (std::string_view(entry.data(), equals) == kRankVariables[which]) ranks[which] = parse_rank(equals + 1);
    }
  }
  return static_cast<bool>(file);
}

inline int parent_of(int pid) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "/proc/%d/stat", pid);
  text[Descriptor(text.data(), O_RDONLY).read(text.data(), text.size() - 1)] = '\0';
  const char* name_end = std::strrchr(text.data(), ')');
  return name_end == nullptr ? 0 : std::atoi(name_end + std::strlen(") S"));
}

// -1 if there is none. `variable` gives "" for one that is not set. Where they disagree, the others were inherited from
// further out, so the right one is the first that an ancestor did not have.
template <class Getter>
int32_t read_rank(Getter variable) {
  Ranks own, outer;
  std::ranges::transform(kRankVariables, own.begin(), [&](const char* name) { return parse_rank(variable(name)); });
  const auto likeliest = std::ranges::find_if(own, [](int32_t rank) { return rank >= 0; });
  if (likeliest == own.end()) return -1;
  const bool disagree = std::ranges::any_of(own, [&](int32_t rank) { return rank >= 0 && rank != *likeliest; });
  for (int pid = disagree ? getppid() : 0; pid > 0 && read_ranks_of(pid, outer); pid = parent_of(pid))
    for (size_t which = 0; which < own.size(); ++which)
      if (own[which] >= 0 && own[which] != outer[which]) return own[which];
  return *likeliest;
}

}  // namespace gpuleak
