#include <algorithm>
#include <bit>

#include "tests/corpus/families.h"

namespace gpuleak::corpus {
namespace {

void steady(Program& p) {
  const double size = p.some_size();
  const int each_step = p.random.count(1, 4);
  p.loop([&](int) {
    for (int index = 0; index < each_step; ++index) p.leak(kSuspect, size);
  });
}

void varied_sizes(Program& p) {
  const double size = p.some_size(), spread = p.random.uniform(0.3, 1.2);
  p.loop([&](int) { p.leak(kSuspect, size * p.random.factor(spread)); });
}

void late_start(Program& p) {
  const double size = p.some_size();
  const int start = p.step_at(0.3, 0.8);
  const bool balanced_before = p.random.chance(0.5);
  p.loop([&](int step) {
    if (step >= start) return p.leak(kSuspect, size);
    if (balanced_before) p.temporary(kSuspect, size);
  });
}

void accelerating(Program& p) {
  const double size = p.some_size();
  p.loop([&](int step) {
    if (p.random.chance(1.0 * step / p.steps())) p.leak(kSuspect, size);
  });
  p.truth.first_step = -1;  // it has no one rate
}

// history = cat(history, row)
void regrown_buffer(Program& p) {
  const double row = p.some_size() / 16;
  const int every = p.random.chance(0.5) ? 1 : p.random.count(1, p.steps() / 12);
  const bool frees_first = p.random.chance(0.5);
  Handle buffer = p.acquire(kSuspect, row);
  p.truth = {.bytes = row, .objects = 1};
  p.loop([&](int step) {
    if (step % every != 0) return;
    p.count_as_leaked(row * every, 0);
    if (frees_first) p.release(buffer);
    const Handle old = std::exchange(buffer, p.acquire(kSuspect, p.truth.bytes));
    if (!frees_first) p.release(old);
  });
  p.truth.steps_leaking = p.truth.last_step + every;
}

void rising_peak(Program& p) {
  const double row = p.some_size() / 16, noise = p.random.chance(0.5) ? 0 : p.random.uniform(0, 0.05);
  p.truth = {.bytes = row * p.steps() * p.random.uniform(0, 1), .objects = 1};
  p.loop([&](int) {
    p.count_as_leaked(row, 0);
    p.temporary(kSuspect, p.truth.bytes * p.random.uniform(1 - noise, 1));
  });
}

void many_stacks(Program& p) {
  const double size = p.some_size();
  const int paths = p.random.count(10, 400);
  p.loop([&](int) { p.leak({kSuspect.line, p.random.integer(0, paths)}, size); });
}

void beside_large_set_up(Program& p) {
  const double size = p.random.scale(64, 4096), weights = p.random.scale(kMiB, 64 * kMiB);
  const int count = p.random.count(20, 5000);
  for (int index = 0; index < count; ++index) p.acquire(kSuspect, weights);
  p.loop([&](int) { p.leak(kSuspect, size); });
}

void after_a_cache_fills(Program& p) {
  const double size = p.some_size();
  const int filled = p.step_at(0.02, 0.5), each_step = p.random.count(2, 10);
  p.loop([&](int step) {
    for (int index = 0; step < filled && index < each_step; ++index) p.acquire(kSuspect, size);
    p.leak(kSuspect, size);
  });
  p.truth.bytes += size * filled * each_step;
  p.truth.objects += filled * each_step;
}

// The line's bytes are those of one large buffer that keeps changing size.
void count_but_not_bytes(Program& p) {
  Handle batch = p.acquire(kSuspect, kMiB);
  p.loop([&](int) {
    p.release(batch);
    batch = p.acquire(kSuspect, p.random.uniform(64, 512) * kMiB);
    p.leak(kSuspect, 16);
  });
  p.truth.bytes = p.truth.leaked = 0;  // lost beside the buffer's
}

void bytes_but_not_count(Program& p) {
  const double size = p.some_size(), more = std::round(size * p.random.scale(0.01, 1));
  std::vector<std::pair<Handle, double>> buffers(p.random.count(2, 32));
  for (auto& buffer : buffers) buffer = {p.acquire(kSuspect, size), size};
  p.truth = {.bytes = size * std::ssize(buffers), .objects = 1.0 * std::ssize(buffers)};
  p.loop([&](int step) {
    auto& [handle, bytes] = buffers[step % buffers.size()];
    p.release(std::exchange(handle, p.acquire(kSuspect, bytes += more)));
    p.count_as_leaked(more, 0);
  });
}

// As few as ten of the meter's 2 MiB pages over the whole run.
void grow_in_the_driver(Program& p) {
  const double each_step = p.random.scale(20, 2000) * kMiB / p.steps();
  p.loop([&](int) {
    p.count_as_leaked(each_step, 0);
    p.set_hidden(p.truth.bytes);
  });
}

void coarse_meter(Program& p) {
  p.use_meter();
  grow_in_the_driver(p);
}

void noisy_meter(Program& p) {
  p.use_meter();
  const double total = p.random.scale(40, 2000) * kMiB, scratch = total * p.random.scale(0.02, 0.3);
  p.loop([&](int) {
    p.count_as_leaked(total / p.steps(), 0);
    p.set_hidden(p.truth.bytes + p.random.uniform(0, scratch));
  });
}

// No call shows at all. Quiet growth that ends before the process does is a warm-up, so nothing here is idle.
void meter_grows_unprompted(Program& p) {
  p.setting = {.steps = p.steps(),
               .step_seconds = std::max(p.setting.step_seconds, 0.2 / p.steps()),
               .meter = true,
               .exit = p.setting.exit};
  grow_in_the_driver(p);
}

void then_evaluation(Program& p) {
  const double size = p.some_size();
  p.loop([&](int) {
    p.temporary({kElsewhere.line + 1}, 4 * size);  // its activations; a loop that keeps all is loading
    p.leak(kSuspect, size);
  });
  p.other_loop(p.step_at(0.05, 0.35), [&](int) { p.temporary(kElsewhere, size); });
}

void between_evaluations(Program& p) {
  const double size = p.some_size();
  const int epochs = p.random.integer(2, 10), evaluation = p.step_at(0.05, 0.35) / epochs + 1;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    p.loop(p.steps() / epochs, [&](int) { p.leak(kSuspect, size); });
    p.other_loop(evaluation, [&](int) { p.temporary(kElsewhere, size); });
  }
}

// At each checkpoint, say.
void sparse_and_regular(Program& p) {
  p.show_loop();
  const double size = p.some_size();
  const int every = p.steps() / p.random.count(6, 25), phase = p.random.integer(0, every - 1);
  p.loop([&](int step) {
    if (step % every == phase) p.leak(kSuspect, size);
  });
  p.truth.steps_leaking = p.truth.objects * every;
}

// On an error path.
void sparse_and_random(Program& p) {
  const double size = p.some_size(), probability = std::min(0.5, p.random.scale(20, 100) / p.steps());
  const bool balanced_otherwise = p.random.chance(0.5);
  p.loop([&](int) {
    if (p.random.chance(probability)) return p.leak(kSuspect, size);
    if (balanced_otherwise) p.temporary(kSuspect, size);
  });
}

void bursty(Program& p) {
  const double size = p.some_size(), gap = 1.0 * p.steps() / p.random.count(8, 30);
  const int burst = p.random.count(5, 100);
  double next = gap * p.random.uniform();
  p.loop([&](int step) {
    if (step < next) return;
    next += gap * p.random.uniform(0.5, 1.5);
    for (int left = p.random.integer(burst / 2, burst * 3 / 2); left > 0; --left) p.leak(kSuspect, size);
  });
  p.truth.steps_leaking = p.steps();
}

// Each step walks all that has leaked.
void slows_its_loop(Program& p) {
  const double size = p.some_size(), slowdown = p.random.scale(1, 20);
  p.loop([&](int step) {
    p.leak(kSuspect, size);
    p.wait(p.setting.step_seconds * slowdown * step / p.steps());
  });
}

// Another job takes the processor for the first or the last part of the run.
void on_a_busy_machine(Program& p) {
  const double size = p.some_size(), slowdown = p.random.scale(1.5, 5);
  const int change = p.step_at(0.1, 0.9);
  const bool is_slow_at_first = p.random.chance(0.25);
  p.loop([&](int step) {
    p.leak(kSuspect, size);
    if ((step < change) == is_slow_at_first) p.wait(p.setting.step_seconds * (slowdown - 1) * p.random.factor(0.5));
  });
}

void under_a_sawtooth(Program& p) {
  const double size = p.some_size();
  const int tooth = std::max(3, p.steps() / p.random.count(8, 60)), garbage_each_step = p.random.count(1, 8);
  const int phase = p.random.integer(0, tooth - 1);
  Held garbage;
  p.loop([&](int step) {
    if (step % tooth == phase) p.release_all(garbage);
    for (int index = 0; index < garbage_each_step; ++index) garbage.push_back(p.acquire(kSuspect, size));
    p.leak(kSuspect, size);
  });
  p.truth.bytes += size * std::ssize(garbage);
}

void beside_a_queue(Program& p) {
  const double size = p.some_size();
  const int capacity = p.random.count(2, std::min(64, p.steps() / 8));
  Held queue;
  p.loop([&](int) {
    const int depth = std::clamp<int>(std::ssize(queue) + p.random.integer(-2, 2), 0, capacity);
    while (std::ssize(queue) < depth) queue.push_back(p.acquire(kSuspect, size));
    for (; std::ssize(queue) > depth; queue.pop_front()) p.release(queue.front());
    p.leak(kSuspect, size);
  });
  p.truth.bytes += size * std::ssize(queue);
}

// A list that grows for the whole run, and is emptied by a teardown that needs memory from the same line.
void released_at_exit(Program& p) {
  const double size = p.some_size(), gap = p.setting.step_seconds * p.random.scale(0.001, 0.08);
  const bool teardown_acquires = p.random.chance(0.5);
  Held kept;
  p.loop([&](int) {
    kept.push_back(p.acquire(kSuspect, size));
    p.count_as_leaked(size, 1);
  });
  for (const Handle handle : kept) {
    p.release(handle);
    p.wait(gap);
  }
  if (teardown_acquires) p.temporary(kSuspect, size);
}

// From 60 samples up, and well above the size and the rate below which host growth is a note.
void sampled_heap(Program& p) {
  const double total = p.random.scale(4, 400) * kMiB * std::max(1.0, p.setting.loop_seconds() / 10);
  const int each_step = p.random.count(10, 100);
  const double block = std::round(total / p.steps() / each_step), interval = total / p.random.scale(60, 2000);
  p.truth.is_sampled = true;
  p.loop([&](int) {
    p.allocate_heap(kSuspect, block, each_step, interval);
    p.count_as_leaked(block * each_step, each_step);
  });
}

// One route keeps what a helper makes, until it is not asked for any more. Another goes on using the helper.
void route_goes_quiet(Program& p) {
  const int stop = p.step_at(0.6, 0.85);
  p.loop([&](int step) {
    if (step < stop) p.leak({kSuspect.line, 0, 1}, kMiB);
    p.temporary({kSuspect.line, 0, 2}, kMiB);
  });
}

void doubling_vector(Program& p) {
  Handle vector = p.acquire(kSuspect, kMiB);
  p.truth.objects = 1;
  p.show_loop();
  p.loop([&](int step) {
    if (!std::has_single_bit(static_cast<unsigned>(step))) return;
    p.release(std::exchange(vector, p.acquire(kSuspect, p.truth.bytes = 2 * step * kMiB)));
  });
}

void four_objects(Program& p) {
  std::vector<int> when(4);
  for (int& step : when) step = p.step_at(0, 1);
  p.show_loop();
  p.loop([&](int step) {
    for (const int chosen : when)
      if (chosen == step) p.leak(kSuspect, kMiB);
  });
  p.truth.first_step = -1;  // it has no one rate
}

constexpr Family kFamilies[] = {
    {"steady", steady},
    {"varied_sizes", varied_sizes},
    {"late_start", late_start},
    {"accelerating", accelerating},
    {"regrown_buffer", regrown_buffer},
    {"rising_peak", rising_peak},
    {"many_stacks", many_stacks},
    {"beside_large_set_up", beside_large_set_up},
    {"after_a_cache_fills", after_a_cache_fills},
    {"count_but_not_bytes", count_but_not_bytes},
    {"bytes_but_not_count", bytes_but_not_count},
    {"coarse_meter", coarse_meter},
    {"noisy_meter", noisy_meter},
    {"meter_grows_unprompted", meter_grows_unprompted},
    {"then_evaluation", then_evaluation},
    {"between_evaluations", between_evaluations},
    {"sparse_and_regular", sparse_and_regular},
    {"sparse_and_random", sparse_and_random},
    {"bursty", bursty},
    {"slows_its_loop", slows_its_loop},
    {"on_a_busy_machine", on_a_busy_machine},
    {"under_a_sawtooth", under_a_sawtooth},
    {"beside_a_queue", beside_a_queue},
    {"released_at_exit", released_at_exit},
    {"sampled_heap", sampled_heap},
    {"route_goes_quiet", route_goes_quiet},
    {"doubling_vector", doubling_vector},
    {"four_objects", four_objects},
};

}  // namespace

std::span<const Family> leaking_families() { return kFamilies; }

}  // namespace gpuleak::corpus
