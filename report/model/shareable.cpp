#include "report/model/shareable.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr size_t kMostNotes = 100, kFramesOfANote = 24;
constexpr std::string_view kMask = "***";

// By its last word, so that --tokenizer and --key-size are left alone.
bool names_a_secret(std::string_view name) {
  constexpr std::string_view kEndings[] = {"token", "secret", "password",      "passwd",     "passphrase",  "pwd",
                                           "key",   "auth",   "authorization", "credential", "credentials", "bearer"};
  const std::string lower = lower_case(name.substr(0, name.find_last_not_of("\"' ") + 1));
  return std::ranges::any_of(kEndings, [&lower](std::string_view ending) { return lower.ends_with(ending); });
}

bool looks_like_a_token(std::string_view word) {
  constexpr std::string_view kPrefixes[] = {"hf_",    "sk-",   "ghp_",  "gho_", "ghs_", "github_pat_",
                                            "glpat-", "xoxb-", "xoxp-", "AKIA", "eyJ"};
  word.remove_prefix(std::min(word.find_first_not_of("\"'"), word.size()));
  return word.size() >= 20 &&
         std::ranges::any_of(kPrefixes, [word](std::string_view prefix) { return word.starts_with(prefix); });
}

std::string mask_word(std::string word) {
  if (const size_t scheme = word.find("://"); scheme != word.npos) {
    const size_t user = scheme + 3, at = word.rfind('@', word.find('/', user));
    if (at != word.npos && at > user) word.replace(user, at - user, kMask);
  }
  for (size_t at = word.find_first_of("=:"); at != word.npos && at + 1 < word.size();
       at = word.find_first_of("=:", at + 1))
    if (word[at + 1] != ':' && (names_a_secret(word.substr(0, at)) || looks_like_a_token(word.substr(at + 1))))
      return word.substr(0, at + 1).append(kMask);
  return looks_like_a_token(word) ? std::string(kMask) : word;
}

bool announces_a_secret(std::string_view word) {
  const bool is_label = word.ends_with(':') || word.ends_with('=');
  if (is_label) word.remove_suffix(1);
  return (word.starts_with('-') || is_label || lower_case(word) == "bearer") && word.find('=') == word.npos &&
         names_a_secret(word);
}

// An argument may be a whole command, as after `sh -c`.
std::string mask_text(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, ' ');) words.push_back(word);
  return words.size() < 2 ? mask_word(text) : join(mask_secrets(words), " ") + (text.ends_with(' ') ? " " : "");
}

}  // namespace

std::vector<std::string> mask_secrets(std::vector<std::string> words) {
  bool is_secret = false;
  for (std::string& word : words) {
    const bool announces = announces_a_secret(word);
    word = std::exchange(is_secret, announces) && !word.starts_with("--") ? std::string(kMask) : mask_text(word);
  }
  return words;
}

Report shareable(Report report) {
  size_t notes = 0;
  report.omitted_notes += std::erase_if(report.findings, [&notes](const Finding& finding) {
    return finding.severity == Severity::note && ++notes > kMostNotes;
  });
  for (Finding& finding : report.findings)
    if (finding.severity == Severity::note) finding.stack.resize(std::min(finding.stack.size(), kFramesOfANote));
  report.command = mask_secrets(report.command);
  for (Process& process : report.processes) process.command = mask_secrets(process.command);

  const char* variable = std::getenv("HOME");
  std::string home = variable != nullptr ? variable : "";
  home.erase(home.find_last_not_of('/') + 1);
  return with_each_text(report, [&home](const std::string& field, std::string& text) {
    if (field == "source") text = mask_text(text);
    for (size_t at = 0; !home.empty() && (at = text.find(home, at)) != text.npos; ++at) {
      const size_t end = at + home.size();
      const bool starts_path = at == 0 || std::string_view(" =:'\"(").find(text[at - 1]) != std::string_view::npos;
      if (starts_path && (end == text.size() || text[end] == '/')) text.replace(at, home.size(), 1, '~');
    }
  });
}

}  // namespace gpuleak
