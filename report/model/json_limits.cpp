#include "report/model/json_limits.h"

#include <array>

namespace gpuleak {

std::optional<const char*> json_excess(std::string_view text, size_t most_keys) {
  constexpr size_t kDeepest = 32;
  std::array<size_t, kDeepest + 1> keys{};
  size_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += letter == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      if (++depth > kDeepest) return "it is nested too deeply";
      keys[depth] = 0;
    } else if (letter == '}' || letter == ']') {
      depth -= depth != 0 ? 1 : 0;
    } else if (letter == ':' && ++keys[depth] > most_keys) {
      return "it has an object with too many keys";
    }
  }
  return std::nullopt;
}

}  // namespace gpuleak
