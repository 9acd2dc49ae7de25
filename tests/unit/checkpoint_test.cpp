#include <algorithm>
#include <memory>
#include <tuple>

#include "tests/corpus/random.h"
#include "tests/unit/catch.h"
#include "tests/unit/recording.h"

namespace gpuleak {
namespace {

template <class T, size_t N>
T pick(corpus::Random& random, const T (&choices)[N]) {
  return choices[random.bits() % N];
}

// Few handles, so that calls keep meeting each other's objects, sensibly or not.
Event draw_event(corpus::Random& random, uint64_t number) {
  using enum Resource;
  const auto few = [&random](int most) { return static_cast<uint32_t>(random.integer(1, most)); };
  Event drawn{.time = number * 1000,
              .stack = few(3),
              .context = few(3),
              .handle = few(5),
              .other = few(5),
              .bytes = 4096ULL * few(3),
              .thread = few(4),
              .work = few(2) - 1,
              .device = 0};
  drawn.op = pick(random, {Op::acquire, Op::acquire, Op::acquire, Op::retain, Op::release, Op::release, Op::destroy,
                           Op::clear, Op::resize, Op::generate_mipmaps, Op::hold, Op::detach, Op::unmap_range,
                           Op::make_current, Op::thread_exit, Op::step, Op::meter, Op::probe});
  drawn.resource = pick(random, {cuda_context, device_memory, physical_memory, mapping, stream, egl_context,
                                 egl_surface, texture, framebuffer, thread, tensor, heap, Resource::mmap});
  switch (drawn.op) {
    case Op::resize:
    case Op::generate_mipmaps: drawn.resource = texture; break;
    case Op::hold:
    case Op::detach: std::tie(drawn.resource, drawn.other_resource) = std::pair(framebuffer, texture); break;
    case Op::make_current: drawn.resource = egl_context; break;
    case Op::unmap_range: drawn.resource = pick(random, {mapping, Resource::mmap}); break;
    default: break;
  }
  if (drawn.resource == Resource::mmap || drawn.resource == mapping) drawn.handle *= 8192;
  const bool ends =
      drawn.op == Op::release || drawn.op == Op::destroy || drawn.op == Op::clear || drawn.op == Op::unmap_range;
  drawn.detail = ends ? static_cast<uint32_t>(number) : few(3) - 1;
  return drawn;
}

std::unique_ptr<Ledger> restored(Ledger& ledger) {
  Recording checkpoint;
  REQUIRE(ledger.write_checkpoint(checkpoint));
  auto copy = std::make_unique<Ledger>();
  RecordCursor cursor(checkpoint.bytes);
  bool accepted = true;
  while (const auto record = cursor.next()) accepted = accepted && copy->read(*record) == Ledger::Status::ok;
  REQUIRE(accepted);
  return copy;
}

template <class T>
bool same_bytes(std::span<const T> one, std::span<const T> other) {
  return std::ranges::equal(std::as_bytes(one), std::as_bytes(other));
}

// Within an epoch their order means nothing.
std::vector<Point> points_of(const Ledger& ledger) {
  std::vector<Point> points(ledger.history().points().begin(), ledger.history().points().end());
  std::ranges::sort(points, {}, [](const Point& point) { return std::pair(point.epoch, point.site); });
  return points;
}

TEST_CASE("a ledger restored from a checkpoint at any point goes on as one that never was") {
  const uint64_t seed = GENERATE(range(0, 60));
  CAPTURE(seed);
  corpus::Random random(seed);
  // Short runs are restored after every event. Long ones also have their epochs merged.
  const bool is_short = seed % 2 == 0;
  const uint64_t events = is_short ? 200 : 4000;

  Ledger whole;
  auto folded = std::make_unique<Ledger>();
  for (uint64_t number = 0; number < events; ++number) {
    const Event event = draw_event(random, number);
    REQUIRE(whole.apply(event) == folded->apply(event));
    if (is_short || random.chance(0.003)) folded = restored(*folded);
  }
  REQUIRE(whole.totals().events == events);
  CHECK(same_bytes(bytes_of(whole.totals()), bytes_of(folded->totals())));
  CHECK(same_bytes(whole.history().sites(), folded->history().sites()));
  CHECK(same_bytes(whole.history().epochs(), folded->history().epochs()));
  CHECK(same_bytes<Point>(points_of(whole), points_of(*folded)));
  CHECK(whole.history().device_bytes(0) == folded->history().device_bytes(0));
  CHECK(whole.history().gl_bytes() == folded->history().gl_bytes());
}

TEST_CASE("a checkpoint cannot follow an event") {
  Ledger ledger;
  REQUIRE(ledger.apply({.op = Op::step}) == Ledger::Status::ok);
  CHECK(ledger.read({RecordType::checkpoint, bytes_of(Totals{})}) == Ledger::Status::malformed);
}

}  // namespace
}  // namespace gpuleak
