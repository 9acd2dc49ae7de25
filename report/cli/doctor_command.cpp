#include "report/cli/commands.h"
#include "report/cli/terminal.h"
#include "report/doctor/doctor.h"
#include "report/doctor/plant.h"

namespace gpuleak {

void add_doctor_command(CLI::App& app, int& status) {
  const auto plant = std::make_shared<std::string>();
  CLI::App& doctor = *app.add_subcommand("doctor", "Plant known leaks on this machine's drivers, and say what is seen");
  doctor.add_option("--plant", *plant)->group("");  // how the doctor starts its own patients
  doctor.callback([plant, &status] {
    const size_t colon = plant->find(':');
    status = plant->empty() ? run_doctor(style_for(stdout, false))
                            : plant_leak(plant->substr(0, colon), plant->substr(colon + 1));
  });
}

}  // namespace gpuleak
