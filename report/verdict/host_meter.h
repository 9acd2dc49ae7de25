// Sets a process's resident memory against what was traced in it.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

class HostMeter {
 public:
  explicit HostMeter(Evidence& evidence);

  void add_causes(std::vector<Cause>& causes) const;
  std::optional<Account> account(const std::vector<Cause>& causes) const;

 private:
  using Levels = std::vector<double>;  // one for each reading

  Levels levels_of(const Group& sites) const;
  Levels meter(Meter meter) const;
  Levels held(bool (*counts)(const SiteKey&)) const;
  Series series_of(const Levels& levels) const;
  std::optional<Cause> growth_of(const Levels& levels, Kind kind, double at_least) const;
  SiteId busiest_heap_site() const;

  Evidence& evidence_;
  Timeline timeline_;
  Levels resident_, reserved_, copied_;
};

}  // namespace gpuleak
