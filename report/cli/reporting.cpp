#include "report/cli/reporting.h"

#include <CLI/CLI.hpp>
#include <cstring>

#include "report/cli/terminal.h"
#include "report/model/shareable.h"
#include "report/model/words.h"
#include "report/read/files.h"
#include "report/render/forms.h"
#include "report/verdict/judge.h"

namespace gpuleak {
namespace {

void write_to(const std::string& path, const std::string& text, const char* mode = "we") {
  FILE* file = path == "-" ? stdout : std::fopen(path.c_str(), mode);
  const bool written = file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (file == nullptr || (file == stdout ? std::fflush(file) : std::fclose(file)) != 0 || !written)
    throw UserError("cannot write {}: {}", path, std::strerror(errno));
}

void check_writable(const std::filesystem::path& path) {
  const bool exists = std::filesystem::exists(path);
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (std::filesystem::is_directory(path)) throw UserError("cannot write {}: it is a folder", path.string());
  if (access(exists ? path.c_str() : folder.c_str(), W_OK) != 0)
    throw UserError("cannot write {}: {}", path.string(), std::strerror(errno));
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void tell_github(const Report& report, FILE* stream) {
  if (variable("GITHUB_ACTIONS") != "true") return;
  std::fputs(to_github_annotations(report, variable("GITHUB_WORKSPACE")).c_str(), stream);
  if (const std::string summary = variable("GITHUB_STEP_SUMMARY"); !summary.empty())
    write_to(summary, to_markdown(shareable(report)) + '\n', "ae");
}

}  // namespace

bool is_saved_report(const std::filesystem::path& path) {
  return std::filesystem::exists(path) && !std::filesystem::is_directory(path) && path.extension() != kTraceSuffix &&
         (!std::filesystem::is_regular_file(path) || !read_trace_head(path).process);
}

Report load_report(const std::filesystem::path& path) {
  if (is_saved_report(path)) return from_json_text(read_file(path), path);
  Symbols symbols;
  return judge_job(find_job({path}), {}, symbols, [](size_t) {});
}

std::vector<Reporting::Form> Reporting::all_forms() {
  return {{"--json", "Also write the report as JSON; for each form, - is stdout", to_json_text},
          {"--markdown", "Also write it as Markdown, for a ticket", to_markdown},
          {"--html", "Also write it as one page that works offline", to_html},
          {"--junit", "Also write it as JUnit XML", to_junit},
          {"--folded", "Also write the growing stacks, for a flame graph", to_folded}};
}

void Reporting::add_options(CLI::App& command) {
  for (Form& form : forms_) command.add_option(form.flag, form.path, form.help)->type_name("FILE");
  command
      .add_option("--fail-on", fail_on_,
                  "What fails the run: leak, inconclusive, any kind of finding, or none (default leak,inconclusive)")
      ->type_name("LIST")
      ->allow_extra_args(false);
  command.add_option("--require", require_, "Domains that must have been seen, such as cuda or gl")
      ->type_name("LIST")
      ->allow_extra_args(false);
  command.add_option("--budget", budget_, "Growth up to this much is a warning: SIZE, SIZE/step or SIZE/hour")
      ->type_name("SIZE");
  command
      .add_option("--baseline", baseline_,
                  "An earlier JSON report, whose leaks are warnings unless they grow over 25% more")
      ->type_name("FILE");
  command
      .add_option("--suppressions", suppressions_, "Lines of leak:PATTERN, matched against function, file and module")
      ->type_name("FILE");
  command.add_flag("-v,--verbose", verbose_, "Show every finding, with whole stacks");
}

void Reporting::check() {
  if (!fail_on_.empty()) policy_.fail_on(fail_on_);
  if (!require_.empty()) policy_.require(require_);
  if (budget_) policy_.set_budget(*budget_);
  if (baseline_) policy_.read_baseline(*baseline_);
  if (suppressions_) policy_.read_suppressions(*suppressions_);
  if (std::ranges::count(forms_, "-", &Form::path) > 1)
    throw UserError("only one form can go to stdout; give the others a file");
  for (const Form& form : forms_)
    if (!form.path.empty() && form.path != "-") check_writable(form.path);
}

int Reporting::report_on(const Job& job, const Window& window, FILE* text_stream) const {
  Symbols symbols;
  Report report;
  {
    ProgressLine progress(job.traces.size());
    report = judge_job(job, window, symbols, [&progress](size_t done) { progress.set(done); });
  }
  if (saves_symbols_ && !job.traces.empty()) symbols.save(job.traces[0].path.parent_path(), job.launches[0].run);
  return deliver(std::move(report), text_stream);
}

int Reporting::deliver(Report report, FILE* text_stream) const {
  policy_.apply(report);

  // A form on stdout must be all that is there.
  if (std::ranges::count(forms_, "-", &Form::path) != 0) text_stream = stderr;
  std::fputs(to_text(report, style_for(text_stream, verbose_)).c_str(), text_stream);
  tell_github(report, text_stream);
  std::fflush(text_stream);
  const int status = policy_.status(report);
  if (std::ranges::any_of(forms_, [](const Form& form) { return !form.path.empty(); }))
    report = shareable(std::move(report));
  for (const Form& form : forms_)
    if (!form.path.empty()) write_to(form.path, form.render(report));
  return status;
}

}  // namespace gpuleak
