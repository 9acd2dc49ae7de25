// Tables that add up to a meter.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

std::vector<int8_t> metered_devices(const Evidence& evidence);

// At the end of the judged stretch, before teardown.
std::vector<Account> device_accounts(Evidence& evidence, const std::vector<Cause>& causes);

// Gives `part` as much of `bytes` as the meter has left, and the rest of the meter to "unexplained".
void add_part(Account& account, const std::string& part, double bytes);

}  // namespace gpuleak
