// Python scripts that each plant a leak in one framework's pool.
#pragma once

#include <span>
#include <string>

namespace gpuleak {

struct FrameworkScript {
  std::string_view name, module, set_up, make;  // `make` is an expression for a block of SIZE bytes

  // It exits with kNothingToPlantOn if the module is missing, or finds no GPU where it needs one.
  std::string text() const;
};

std::span<const FrameworkScript> framework_scripts();

}  // namespace gpuleak
