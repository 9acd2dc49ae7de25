#include "report/cli/reporting.h"

#include <CLI/CLI.hpp>
#include <cstring>

#include "report/cli/terminal.h"
#include "report/model/words.h"
#include "report/verdict/judge.h"

namespace gpuleak {
namespace {

void write_to(const std::string& path, const std::string& text) {
  FILE* file = path == "-" ? stdout : std::fopen(path.c_str(), "we");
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

}  // namespace

std::vector<Reporting::Form> Reporting::all_forms() {
  return {{"--json", "Also write the report as JSON; - is stdout", to_json_text}};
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
  command.add_flag("-v,--verbose", verbose_, "Show every finding, with whole stacks");
}

void Reporting::check() {
  if (!fail_on_.empty()) policy_.fail_on(fail_on_);
  if (!require_.empty()) policy_.require(require_);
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
  policy_.apply(report);

  // A form on stdout must be all that is there.
  if (std::ranges::count(forms_, "-", &Form::path) != 0) text_stream = stderr;
  std::fputs(to_text(report, style_for(text_stream, verbose_)).c_str(), text_stream);
  std::fflush(text_stream);
  for (const Form& form : forms_)
    if (!form.path.empty()) write_to(form.path, form.render(report));
  return policy_.status(report);
}

}  // namespace gpuleak
