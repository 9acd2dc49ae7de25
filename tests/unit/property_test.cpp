// What must hold of the verdict on any run, tried on seeded runs of every family of tests/corpus.
#include <set>

#include "report/verdict/cause.h"
#include "tests/corpus/families.h"
#include "tests/unit/catch.h"

namespace gpuleak::corpus {
namespace {

constexpr uint64_t kSeeds = 4, kNewStack = 1ULL << 40, kNewHandle = 1ULL << 40, kWrapper = 9;
constexpr int kMostSteps = 2000, kNewLine = 77;

using Events = std::vector<Event>;

class Run {
 public:
  Run(const Family& family, uint64_t seed, int times_as_long = 1)
      : name(std::string(family.name) + " " + std::to_string(seed)), random(seed) {
    Trace trace;
    Program program(trace, hash_bytes(family.name.data(), family.name.size(), seed));
    program.setting.step_seconds *= std::max(1.0, 1.0 * program.steps() / kMostSteps);
    program.setting.steps = std::min(program.steps(), kMostSteps) * times_as_long;
    program.log = &events;
    family.write(program);
    program.finish();
    stacks = trace.stacks;
    functions = trace.functions;
  }

  // A stack like the suspect's, at another line.
  uint64_t add_stack(int line) {
    stacks[kNewStack + line] = {{1, 0, FrameKind::call}, {2, static_cast<uint32_t>(line), FrameKind::python_entry}};
    return kNewStack + line;
  }

  // Gives `count` new objects, spread evenly over the events that are not the teardown's.
  void add_objects(int line, size_t count) {
    const auto is_work = [](const Event& event) {
      return event.op == Op::acquire || event.op == Op::pulse || event.op == Op::step;
    };
    const auto total = static_cast<size_t>(std::ranges::count_if(events, is_work));
    Events all;
    size_t seen = 0, added = 0;
    for (const Event& event : events) {
      all.push_back(event);
      for (seen += is_work(event) ? 1 : 0; added * total < seen * count; ++added) {
        const Event made{.time = event.time,
                         .stack = add_stack(line),
                         .handle = kNewHandle * line + added,
                         .bytes = 4096,
                         .op = Op::acquire,
                         .resource = Resource::pinned_memory};
        all.push_back(made);
      }
    }
    events = std::move(all);
  }

  template <class Use>
  auto with_causes(Use use, const Suppressor& suppressor = nullptr) const {
    Trace trace;
    trace.process = ProcessRecord{.pid = 1, .rank = -1};
    trace.stacks = stacks;
    trace.functions = functions;
    for (Event event : events) {
      event.sequence = event.began = trace.ledger->totals().events + 1;
      event.thread = 1;
      trace.ledger->apply(event);
    }
    Symbols symbols;
    Profile profile(trace, symbols);
    return use(profile, find_causes(profile, suppressor));
  }

  // The line of each error that is not suppressed; 0 for a meter's.
  std::multiset<int> errors(const Suppressor& suppressor = nullptr) const {
    return with_causes(
        [](Profile& profile, const std::vector<Cause>& causes) {
          std::multiset<int> lines;
          for (const Cause& cause : causes)
            if (is_error(cause) && !cause.suppressed_by)
              lines.insert(profile.stacks.place(cause.line).line.value_or(0));
          return lines;
        },
        suppressor);
  }

  std::string name;
  Random random;
  Events events;
  decltype(Trace::stacks) stacks;
  decltype(Trace::functions) functions;
};

std::vector<Run> runs_of(std::span<const Family> families) {
  std::vector<Run> runs;
  for (const Family& family : families)
    for (uint64_t seed = 0; seed < kSeeds; ++seed) runs.emplace_back(family, seed);
  return runs;
}

const std::vector<Run>& leaking_runs() {
  static const std::vector<Run> kRuns = runs_of(leaking_families());
  return kRuns;
}

void for_every_run(const std::function<void(Run)>& check) {
  static const std::vector<Run> kHealthy = runs_of(healthy_families());
  for (const std::vector<Run>* runs : {&leaking_runs(), &kHealthy}) {
    for (const Run& run : *runs) {
      INFO(run.name);
      check(run);
    }
  }
}

void changes_nothing(const std::function<void(Run&)>& change) {
  for_every_run([&change](Run run) {
    const size_t before = run.errors().size();
    change(run);
    CHECK(run.errors().size() == before);
  });
}

bool has_meter(const Run& run) { return std::ranges::count(run.events, Op::meter, &Event::op) != 0; }

void check_each_site_is_in_one_cause(Profile& profile, const std::vector<Cause>& causes) {
  std::vector<int> uses(profile.sites.count() + 1);
  for (const Cause& cause : causes) {
    for (const SiteId id : cause.is_metered ? Group() : cause.sites) ++uses[id];
    for (const Cause& part : cause.included)
      for (const SiteId id : part.is_metered ? Group() : part.sites) ++uses[id];
  }
  size_t astray = 0;
  for (SiteId id = 1; id <= profile.sites.count(); ++id)
    astray += profile.sites[id].key.measure == Measure::held && !profile.label(id).resource.empty() && uses[id] != 1;
  CHECK(astray == 0);
  for (const Layer& layer : profile.layers) {
    double parts = profile.sites.series(layer.imports, Quantity::bytes).back().last;
    for (const Group& line : layer.lines)
      for (const Group& branch : profile.branches(line, 1))
        parts += profile.sites.series(branch, Quantity::bytes).back().last;
    CHECK(parts == profile.sites.series(layer.all(), Quantity::bytes).back().last);
  }
}

TEST_CASE("children add up to their parent, and each site is in exactly one cause") {
  for_every_run([](const Run& run) { run.with_causes(check_each_site_is_in_one_cause); });
  for (const auto& file : std::filesystem::recursive_directory_iterator(FIXTURES)) {
    if (file.path().extension() != kTraceSuffix) continue;
    INFO(file.path());
    const Trace trace = read_trace(file.path(), {});
    Symbols symbols;
    Profile profile(trace, symbols);
    check_each_site_is_in_one_cause(profile, find_causes(profile));
  }
}

TEST_CASE("a larger leak is never milder") {
  for (Run run : leaking_runs()) {
    INFO(run.name);
    const size_t before = run.errors().size();
    for (Event& event : run.events) event.bytes *= 8;
    CHECK(run.errors().size() >= before);
  }
}

TEST_CASE("a longer leak is never milder") {
  for (const Family& family : leaking_families()) {
    INFO(family.name);
    CHECK(Run(family, 0, 3).errors().size() >= Run(family, 0).errors().size());
  }
}

TEST_CASE("splitting a site in many changes nothing") {
  changes_nothing([](Run& run) {
    for (Event& event : run.events) {
      if (event.stack == 0) continue;
      std::vector<FrameRecord> frames = run.stacks[event.stack];
      const uint64_t way = event.handle % 30 + 1;
      frames.insert(frames.begin() + 1, {3, static_cast<uint32_t>(way), FrameKind::python});
      run.stacks[event.stack += way << 48] = frames;
    }
  });
}

TEST_CASE("idle time changes nothing") {
  changes_nothing([](Run& run) {
    // A meter is read all the while, and one that stands still for long has stopped growing.
    if (has_meter(run)) return;
    const uint64_t idle = 10 * run.events.back().time;
    const auto from = run.random.chance(0.5) ? run.random.bits() % run.events.size() : run.events.size() - 1;
    for (Event& event : std::span(run.events).subspan(from)) event.time += idle;
  });
}

TEST_CASE("stretching time changes nothing") {
  changes_nothing([](Run& run) {
    for (Event& event : run.events) event.time *= 3;
  });
}

TEST_CASE("a teardown changes nothing") {
  changes_nothing([](Run& run) {
    std::map<uint64_t, Event> live;
    for (const Event& event : run.events) {
      if (event.op == Op::acquire && !is_context(event.resource)) live[event.handle] = event;
      if (event.op == Op::release) live.erase(event.handle);
    }
    std::erase_if(run.events, [](const Event& event) { return event.op == Op::exit; });
    const uint64_t gap = run.events.back().time / (live.size() + 1);
    for (const auto& [handle, made] : live) {
      const uint64_t now = run.events.back().time + gap;
      run.events.push_back({.time = now, .work = 1, .op = Op::pulse});
      run.events.push_back(
          {.time = now, .context = made.context, .handle = handle, .op = Op::release, .resource = made.resource});
    }
  });
}

TEST_CASE("balanced work changes nothing") {
  changes_nothing([](Run& run) {
    // In a run that shows no loop, it would be new evidence.
    if (std::ranges::count(run.events, Op::step, &Event::op) + std::ranges::count(run.events, Op::pulse, &Event::op) ==
        0)
      return;
    Events all;
    for (Event event : run.events) {
      all.push_back(event);
      if (event.op != Op::acquire || is_context(event.resource)) continue;
      event.stack = run.add_stack(kNewLine + static_cast<int>(event.stack & 0xff));
      event.handle += kNewHandle;
      event.bytes = 4096;
      all.push_back(event);
      all.push_back({.time = event.time,
                     .context = event.context,
                     .handle = event.handle,
                     .op = Op::release,
                     .resource = event.resource});
    }
    run.events = std::move(all);
  });
}

TEST_CASE("a wrapper around the allocator changes nothing") {
  changes_nothing([](Run& run) {
    run.functions[kWrapper] = {"/job/buffers.py", "allocate"};
    for (auto& [id, frames] : run.stacks) frames.insert(frames.end() - 1, {kWrapper, 3, FrameKind::python});
  });
}

TEST_CASE("a healthy site changes nothing") {
  changes_nothing([](Run& run) { run.add_objects(kNewLine, 1); });
}

TEST_CASE("allowing one finding never removes another") {
  const auto at_line = [](int line) -> Suppressor {
    return [line](const Stack& stack) {
      return !stack.empty() && stack.back().line == line ? std::optional<size_t>(0) : std::nullopt;
    };
  };
  for (Run run : leaking_runs()) {
    INFO(run.name);
    run.add_objects(kNewLine, 100);
    for (const int line : {kNewLine, kSuspect.line}) {
      std::multiset<int> others = run.errors();
      others.erase(line);
      CHECK(run.errors(at_line(line)) == others);
    }
  }
}

TEST_CASE("a kill or a missing meter does not clear a traced leak") {
  for (Run run : leaking_runs()) {
    INFO(run.name);
    const size_t before = run.errors().count(kSuspect.line);
    std::erase_if(run.events, [](const Event& event) { return event.op == Op::meter || event.op == Op::exit; });
    while (run.events.back().op == Op::release) run.events.pop_back();
    CHECK(run.errors().count(kSuspect.line) >= before);
  }
}

}  // namespace
}  // namespace gpuleak::corpus
