#include "report/model/mask_source.h"

#include <algorithm>

#include "report/model/harmless.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_c_like(std::string_view file) {
  constexpr std::string_view kSuffixes[] = {".c",   ".cc",  ".cpp", ".cxx", ".c++", ".cu", ".cuh", ".h",  ".hh", ".hpp",
                                            ".hxx", ".inl", ".inc", ".ipp", ".tcc", ".m",  ".mm",  ".rs", ".go"};
  const std::string lower = lower_case(file);
  return std::ranges::any_of(kSuffixes, [&lower](std::string_view suffix) { return lower.ends_with(suffix); });
}

std::string_view last_word(std::string_view text) {
  size_t start = text.size();
  while (start > 0 && consists_of(text.substr(start - 1, 1), "_")) --start;
  return text.substr(start);
}

// A literal or a comment. Its text lies from `body` to `close`, between the delimiters.
struct Span {
  size_t open, body, close, end;
  bool is_comment = false;
};

class Lexer {
 public:
  Lexer(std::string_view text, bool is_c) : text_(text), is_c_(is_c) {}

  std::optional<Span> span_at(size_t at) const {
    const std::string_view rest = text_.substr(at);
    if (rest.starts_with(is_c_ ? "//" : "#")) {
      const size_t end = std::min(text_.find('\n', at), text_.size());
      return Span{at, at + (is_c_ ? 2 : 1), end, end, true};
    }
    if (is_c_ && rest.starts_with("/*")) return up_to(at, at + 2, "*/", true);
    if (is_c_ && rest[0] == '`') return up_to(at, at + 1, "`");
    if (rest[0] != '"' && rest[0] != '\'') return std::nullopt;
    const std::string_view prefix = last_word(text_.substr(0, at));
    if (!is_c_) return python_literal(at, prefix);
    if (rest[0] == '\'' && !prefix.empty() && std::isdigit(prefix[0]) != 0) return std::nullopt;  // 1'000
    if (const size_t bracket = rest.find('('); rest[0] == '"' && prefix.ends_with('R') && bracket <= kLongestRawTag)
      return up_to(at, at + bracket + 1, fmt::format("){}\"", rest.substr(1, bracket - 1)));
    if (rest[0] == '"' && text_.substr(0, at).ends_with("r#")) return up_to(at, at + 1, "\"#");
    return quoted(at, rest.substr(0, 1), false);
  }

 private:
  static constexpr size_t kLongestRawTag = 17, kLongestPrefix = 2;

  Span up_to(size_t open, size_t body, std::string_view closer, bool is_comment = false) const {
    const size_t close = std::min(text_.find(closer, body), text_.size());
    return {open, body, close, std::min(close + closer.size(), text_.size()), is_comment};
  }

  Span python_literal(size_t open, std::string_view prefix) const {
    const std::string_view three = text_.substr(open, 3);
    const bool is_formatted =
        prefix.size() <= kLongestPrefix && prefix.find_first_of("fFtT") != kNone && prefix != "if";
    return quoted(open, three == "\"\"\"" || three == "'''" ? three : three.substr(0, 1), is_formatted);
  }

  // The fields of a formatted string may hold literals with the same quotes.
  Span quoted(size_t open, std::string_view quote, bool is_formatted) const {
    const size_t body = open + quote.size();
    size_t depth = 0;
    for (size_t at = body; at < text_.size(); ++at) {
      const std::string_view rest = text_.substr(at);
      if (depth == 0 && rest.starts_with(quote)) return {open, body, at, at + quote.size()};
      if (rest[0] == '\n' && quote.size() == 1) return {open, body, at, at};
      if (rest.starts_with("\\\r\n")) {
        at += 2;
      } else if ((rest[0] == '\\' && !rest.starts_with("\\{")) || (depth == 0 && rest.starts_with("{{"))) {
        ++at;
      } else if (depth != 0 && (rest[0] == '"' || rest[0] == '\'')) {
        at = quoted(at, rest.substr(0, 1), false).end - 1;
      } else if (is_formatted) {
        depth += rest[0] == '{' ? 1 : 0;
        depth -= rest[0] == '}' && depth != 0 ? 1 : 0;
      }
    }
    return {open, body, text_.size(), text_.size()};
  }

  std::string_view text_;
  bool is_c_;
};

// batch["image"], but not the list in `for key in["..."]`.
bool is_subscript_key(std::string_view before, std::string_view key, std::string_view after) {
  constexpr size_t kLongestKey = 32;
  constexpr std::string_view kKeywords[] = {"in", "return", "yield", "else", "or", "and", "not", "if"};
  if (!before.ends_with('[') || !after.starts_with(']')) return false;
  before.remove_suffix(1);
  const std::string_view name = last_word(before);
  const bool follows_value = name.empty() ? before.ends_with(']') || before.ends_with(')')
                                          : std::ranges::find(kKeywords, name) == std::end(kKeywords);
  return follows_value && key.size() <= kLongestKey && consists_of(key, "_./ -");
}

bool is_device(std::string_view text) {
  return text == "cpu" || text == "cuda" || (text.starts_with("cuda:") && is_harmless_number(text.substr(5), ""));
}

bool is_harmless_literal(std::string_view before, std::string_view body, std::string_view after) {
  const bool is_one_letter = body.size() <= (body.starts_with('\\') ? 2 : 1);
  return is_one_letter || is_harmless_number(body, before) || is_long_option(body) || is_device(body) ||
         is_subscript_key(before, body, after);
}

bool is_plain_word(std::string_view word) {
  constexpr size_t kLongestWord = 15, kLongestAcronym = 5;
  const auto rest_is = [word](int (*kind)(int)) { return std::all_of(word.begin() + 1, word.end(), kind); };
  return consists_of(word, "") && std::isalpha(word[0]) != 0 && !names_a_secret(word) &&
         ((word.size() <= kLongestWord && rest_is(islower)) || (word.size() <= kLongestAcronym && rest_is(isupper)));
}

// Plain prose, which does not speak of a secret.
bool is_harmless_comment(std::string_view body) {
  for (size_t start = 0, end = 0; start < body.size(); start = end + 1) {
    end = std::min(body.find_first_of(" \t-,.:;!?()", start), body.size());
    if (end != start && !is_plain_word(body.substr(start, end - start))) return false;
  }
  return true;
}

// A line from a saved report comes without the lines before it. It began inside a literal if its only triple quote is
// followed by what cannot begin a text.
size_t end_of_carried_literal(std::string_view line) {
  const size_t at = std::min(line.find("\"\"\""), line.find("'''"));
  if (at == kNone || line.find(line.substr(at, 3), at + 3) != kNone) return kNone;
  const bool closes = line.substr(0, at) == kMask || line.substr(at + 3, 1).find_first_of("),].") != kNone;
  return closes ? at : kNone;
}

}  // namespace

std::string mask_source(std::string_view text, std::string_view file) {
  const bool is_c = is_c_like(file);
  const size_t line = text.rfind('\n') + 1;
  // IPython's shell commands and magics, such as %env, have arguments with no quotes.
  if (const size_t start = text.find_first_not_of(" \t", line);
      is_cell(file) && start != kNone &&
      (text[start] == '!' || (text[start] == '%' && !text.substr(start).starts_with("%time")))) {
    const size_t end = text.find_first_of(" \t=", start);
    return fmt::format("{}{}{}", text.substr(line, end - line), end == kNone ? "" : " ", end == kNone ? "" : kMask);
  }
  const Lexer lexer(text, is_c);
  std::string shown;
  size_t at = 0;
  if (const size_t close = line == 0 && !is_c ? end_of_carried_literal(text) : kNone; close != kNone) {
    shown.append(close == 0 ? "" : kMask).append(text.substr(close, 3));
    at = close + 3;
  }
  while (at < text.size()) {
    const std::optional<Span> span = lexer.span_at(at);
    const size_t from = std::max(at, line), end = span ? span->end : at + 1;
    at = end;
    if (end <= line) continue;
    if (!span || span->close <= line) {
      shown += text.substr(from, end - from);
      continue;
    }
    const size_t start = std::max(span->body, line);
    const std::string_view body = text.substr(start, span->close - start);
    const bool is_whole = span->open >= line && (span->is_comment || span->close != span->end);
    const bool is_harmless =
        body.find_first_not_of(" \t") == kNone ||
        (is_whole && (span->is_comment ? is_harmless_comment(body)
                                       : is_harmless_literal(text.substr(line, from - line), body, text.substr(end))));
    shown += text.substr(from, start - from);
    shown += is_harmless ? std::string(body) : fmt::format("{}{}", span->is_comment ? " " : "", kMask);
    shown += text.substr(span->close, end - span->close);
  }
  return shown;
}

}  // namespace gpuleak
