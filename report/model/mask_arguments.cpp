#include "report/model/mask_arguments.h"

#include <algorithm>
#include <filesystem>

#include "report/model/harmless.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr std::string_view kInPaths = "/._-+~";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_python(const std::string& word) {
  const std::string name = base_name(word);
  return name.starts_with("python") && name.find_first_not_of("0123456789.td", 6) == name.npos;
}

bool is_interpreter(const std::string& word) {
  return is_python(word) || is_one_of(base_name(word), {"sh", "bash", "dash", "zsh", "perl", "ruby", "node", "julia"});
}

// Programs whose arguments hold another command, or a script.
bool is_runner(const std::string& word) {
  return is_interpreter(word) ||
         is_one_of(base_name(word),
                   {"env", "nice", "nohup", "setsid", "timeout", "taskset", "numactl", "xvfb-run", "srun", "mpirun",
                    "mpiexec", "torchrun", "accelerate", "deepspeed", "uv", "poetry", "conda", "pytest", "blender"});
}

bool looks_like_a_script(const std::string& word) {
  return consists_of(word, kInPaths) && !word.starts_with('-') && (word.ends_with(".py") || word.ends_with(".sh"));
}

// NAME or a.b_c, but not the start of a token that ends in base64's padding.
bool is_variable(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 48;
  const auto has = [name](int (*kind)(int)) { return std::ranges::any_of(name, kind); };
  return !name.empty() && name.size() <= kLongest && consists_of(name, "_.") && !(has(islower) && has(isupper)) &&
         !value.empty() && !value.starts_with('=');
}

// A value may be joined to it, as in -psecret.
std::string mask_short_option(const std::string& word) {
  constexpr size_t kLongest = 3;
  return word.size() <= kLongest && consists_of(word, "-") ? word : word.substr(0, 2).append(kMask);
}

// Follows a command through its runners as far as the script. What comes after that is the script's to interpret.
class ScriptFinder {
 public:
  explicit ScriptFinder(const std::string& program) { enter(program); }

  bool names_what_runs(const std::string& word, const std::string& previous) {
    if (expected_ == Expected::nothing) return false;
    if (previous == "-m" && takes_module_ && consists_of(word, "._")) return finish(true);
    if (takes_code_ && (word == "-" || (word.starts_with('-') && !word.starts_with("--") &&
                                        (word.ends_with('c') || (word == "-s" && !takes_module_)))))
      return finish(false);
    if (expected_ == Expected::script && !word.starts_with('-')) return finish(true);
    if (!is_one_of(word, {"-u", "-O", "-OO", "-B", "-I", "-S", "-x"})) expected_ = Expected::command;
    if (is_runner(word) && consists_of(word, kInPaths)) {
      enter(word);
      return true;
    }
    return looks_like_a_script(word) && finish(true);
  }

 private:
  enum class Expected { script, command, nothing };

  void enter(const std::string& program) {
    takes_code_ = is_interpreter(program);
    takes_module_ = is_python(program) || base_name(program) == "torchrun";
    expected_ = takes_code_ ? Expected::script : is_runner(program) ? Expected::command : Expected::nothing;
  }

  bool finish(bool is_shown) {
    expected_ = Expected::nothing;
    return is_shown;
  }

  Expected expected_ = Expected::nothing;
  bool takes_code_ = false, takes_module_ = false;
};

}  // namespace

std::string mask_program(const std::string& word) {
  const size_t end = word.find_first_of(" \t\n=:");
  std::error_code error;
  if (end == word.npos || std::filesystem::exists(word, error)) return word;
  return word.substr(0, end + 1).append(kMask);
}

std::string mask_argument(const std::string& word, const std::string& previous) {
  if (word.empty() || word == "-" || word == "--" || is_long_option(word) || is_harmless_number(word, previous))
    return word;
  if (const size_t equals = word.find('='); equals != word.npos) {
    const std::string name = word.substr(0, equals), value = word.substr(equals + 1);
    if (is_long_option(name) || is_variable(name, value))
      return name + '=' + (value.empty() || is_harmless_number(value, name) ? value : std::string(kMask));
  }
  const bool is_short_option = word[0] == '-' && std::isalpha(static_cast<unsigned char>(word[1])) != 0;
  return is_short_option ? mask_short_option(word) : std::string(kMask);
}

std::vector<std::string> mask_arguments(const std::vector<std::string>& command,
                                        const std::set<std::string>& programs) {
  if (command.empty()) return {};
  std::vector<std::string> shown{mask_program(command[0])};
  ScriptFinder finder(command[0]);
  for (size_t index = 1; index < command.size(); ++index) {
    const std::string &word = command[index], &previous = command[index - 1];
    const bool is_code = finder.names_what_runs(word, previous) || programs.contains(word);
    shown.push_back(is_code ? word : mask_argument(word, previous));
  }
  return shown;
}

}  // namespace gpuleak
