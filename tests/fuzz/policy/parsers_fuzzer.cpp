// Any bytes, as a suppression file and as a baseline: each is refused with a message, or can be applied and rendered.
#include "report/model/words.h"
#include "report/policy/comparison.h"
#include "report/policy/suppressions.h"
#include "report/render/forms.h"
#include "report/render/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuleak;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    Report report{.findings = {{.stack = {{"draw(int)", "/src/render.cpp", 1, "libscene.so"}}}}};
    suppress(report, parse_suppressions(text, "input"));
  } catch (const UserError&) {
    try {
      const Report report = from_json_text(text, "input");
      compare_leaks(report, report);
      to_text(report, {.verbose = true});
      to_markdown(report);
    } catch (const UserError&) {
      return 0;
    }
  }
  return 0;
}
