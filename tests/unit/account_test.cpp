// Which reading of the meter an account is drawn from.
#include "report/verdict/accounts.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

constexpr int64_t kContext = 300 << 20, kWeights = 64 << 20, kTemporary = 8 << 20;

TEST_CASE("a reading that caught a call in flight leaves nothing unexplained") {
  const Meter meter = GENERATE(Meter::process, Meter::device_used);
  Trace trace;
  trace.process.emplace();
  uint64_t time = 0;
  const auto apply = [&](Event event) {
    event.time = time += 10'000'000;
    event.device = 0;
    trace.ledger->apply(event);
  };
  const auto read = [&](uint64_t bytes, uint64_t flags) {
    apply({.other = flags, .bytes = bytes, .detail = static_cast<uint32_t>(meter), .op = Op::meter});
  };
  apply({.context = 9, .handle = 1, .bytes = kWeights, .op = Op::acquire, .resource = Resource::device_memory});
  for (int reading = 0; reading < 20; ++reading) read(kContext + kWeights, kSettled);
  read(kContext + kWeights + kTemporary, 0);

  Symbols symbols;
  Evidence evidence(trace, symbols);
  const Account account = device_accounts(evidence, {}).at(0);
  CHECK(account.parts.at("cuda") == kWeights);
  CHECK(account.parts.at("unexplained") == 0);
}

}  // namespace
}  // namespace gpuleak
