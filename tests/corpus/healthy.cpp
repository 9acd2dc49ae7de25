#include <algorithm>
#include <set>

#include "tests/corpus/families.h"

namespace gpuleak::corpus {
namespace {

void balanced(Program& p) {
  const double size = p.some_size(), spread = p.random.uniform(0, 1);
  p.loop([&](int) { p.temporary(kSuspect, size * p.random.factor(spread)); });
}

void fill_until(Program& p, int filled) {
  p.show_loop();
  const double size = p.some_size();
  const int every = p.random.chance(0.5) ? 1 : p.random.count(1, std::max(1, filled / 10));
  p.loop([&](int step) {
    if (step < filled && step % every == 0) p.acquire(kSuspect, size);
  });
}

void fixed_cache(Program& p) { fill_until(p, p.step_at(0.03, 0.6)); }
void late_filling_cache(Program& p) { fill_until(p, p.step_at(0.6, 0.85)); }

// Only its loop's own count shows that the loop went on.
void cache_in_a_silent_loop(Program& p) {
  p.setting.is_observed = true;
  p.setting.marks = false;
  p.setting.work = p.setting.traffic = 0;
  fill_until(p, p.step_at(0.3, 0.85));
}

// Only its holder's limit shows that it will stop.
void cache_larger_than_the_run(Program& p) {
  p.setting.is_observed = true;
  p.setting.uses_gl = false;
  p.use_meter();
  Held cache;
  p.loop([&](int step) {
    cache.push_back(p.acquire(kSuspect, kMiB));
    if (step == p.steps() / 2) p.keep_in_deque(cache, p.step_at(1.1, 3));
  });
}

void cache_by_key(Program& p, const std::function<int()>& draw_key) {
  p.show_loop();
  const double size = p.some_size();
  std::set<int> seen;
  p.loop([&](int) {
    if (seen.insert(draw_key()).second) p.acquire(kSuspect, size);
  });
}

void coupon_collector_cache(Program& p) {
  const int keys = static_cast<int>(p.steps() / p.random.scale(3, 20));
  cache_by_key(p, [&] { return p.random.integer(1, keys); });
}

// A plan for each sequence length: the rare lengths keep turning up.
void cache_of_shapes(Program& p) {
  const double spread = p.random.scale(2, p.steps() / 20.0);
  cache_by_key(p, [&] { return static_cast<int>(std::lround(spread * p.random.normal())); });
}

void lru_with_varied_sizes(Program& p) {
  const double size = p.some_size(), spread = p.random.uniform(0.2, 1), misses = p.random.uniform(0.3, 1);
  const int capacity = std::max(2, static_cast<int>(p.steps() * misses * p.random.scale(0.02, 0.6)));
  Held cache;
  p.loop([&](int) {
    if (!p.random.chance(misses)) return;
    cache.push_back(p.acquire(kSuspect, size * p.random.factor(spread)));
    for (; std::ssize(cache) > capacity; cache.pop_front()) p.release(cache.front());
  });
}

void late_filling_replay_buffer(Program& p) {
  const double size = p.some_size();
  const int capacity = p.step_at(0.6, 0.85);
  Held buffer;
  p.loop([&](int) {
    for (; std::ssize(buffer) >= capacity; buffer.pop_front()) p.release(buffer.front());
    buffer.push_back(p.acquire(kSuspect, size));
  });
}

void sawtooth(Program& p, const std::function<double()>& draw_tooth) {
  const double size = p.some_size();
  double collection = draw_tooth();
  Held garbage;
  p.loop([&](int step) {
    if (step >= collection) {
      p.release_all(garbage);
      collection += draw_tooth();
    }
    garbage.push_back(p.acquire(kSuspect, size));
  });
}

void sawtooth_of_few_teeth(Program& p) {
  const double tooth = p.steps() / p.random.uniform(1.3, 5);
  sawtooth(p, [&] { return tooth; });
}

void irregular_sawtooth(Program& p) {
  const double tooth = p.steps() / p.random.scale(4, 40);
  sawtooth(p, [&] { return tooth * p.random.uniform(0.2, 1.8); });
}

// Some garbage survives each young collection, and waits for a full one.
void generational_collector(Program& p) {
  const double size = p.some_size(), survival = p.random.uniform(0.05, 0.4);
  const int full = static_cast<int>(p.steps() / p.random.uniform(2, 8));
  const int young = std::max(2, full / p.random.integer(4, 12));
  Held fresh, old;
  p.loop([&](int step) {
    (p.random.chance(survival) ? old : fresh).push_back(p.acquire(kSuspect, size));
    if (step % young == 0) p.release_all(fresh);
    if (step % full == 0) p.release_all(old);
  });
}

void walk(Program& p, int start, int capacity) {
  const double size = p.some_size(), spread = p.random.chance(0.5) ? 0 : 0.5;
  Held queue;
  while (std::ssize(queue) < start) queue.push_back(p.acquire(kSuspect, size));
  p.loop([&](int) {
    if (p.random.chance(0.5) && std::ssize(queue) < capacity)
      queue.push_back(p.acquire(kSuspect, size * p.random.factor(spread)));
    if (p.random.chance(0.5) && !queue.empty()) {
      p.release(queue.front());
      queue.pop_front();
    }
  });
}

void bounded_queue(Program& p) { walk(p, 0, p.random.count(2, 64)); }
void random_walk(Program& p) { walk(p, p.random.chance(0.5) ? 0 : p.random.count(1, 200), INT32_MAX); }

void set_records(Program& p, bool frees_the_old) {
  p.show_loop();
  const double size = p.some_size(), spread = p.random.uniform(0.2, 1);
  double record = 0;
  Held blocks;
  p.loop([&](int) {
    const double request = size * p.random.factor(spread);
    if (request <= record) return;
    if (frees_the_old) p.release_all(blocks);
    blocks.push_back(p.acquire(kSuspect, record = request));
  });
}

void record_setting_pool(Program& p) { set_records(p, false); }
void record_setting_buffer(Program& p) { set_records(p, true); }

// The load takes up to one and a half times as long as the loop after it.
void slow_load(Program& p) {
  const int layers = p.random.count(10, 1000);
  const double gap = p.setting.loop_seconds() * p.random.scale(0.1, 1.5) / layers, size = p.some_size();
  const bool stages = p.random.chance(0.4);
  p.bare_loop(layers, [&](int) {
    if (stages) p.temporary({kElsewhere.line + 1}, size);
    p.acquire(kSuspect, size * p.random.factor(0.5));
    p.wait(gap * p.random.factor(p.setting.jitter));
  });
  p.loop([&](int) { p.temporary(kElsewhere, size); });
}

// A few parts are each built on first use, at any time, through one helper.
void lazy_set_up(Program& p) {
  std::multiset<int> first_uses;
  for (int left = p.random.integer(1, 4); left > 0; --left) first_uses.insert(p.step_at(0, 1));
  p.loop([&](int step) {
    p.temporary(kElsewhere, kMiB);
    if (!first_uses.contains(step)) return;
    const int part = static_cast<int>(std::distance(first_uses.begin(), first_uses.upper_bound(step)));
    for (int left = p.random.count(1, 30); left > 0; --left) p.acquire({kSuspect.line, 0, part}, p.some_size());
  });
}

void phases(Program& p) {
  const int count = p.random.integer(2, 6);
  const double size = p.some_size();
  Held working_set;
  for (int phase = 0; phase < count; ++phase) {
    p.release_all(working_set);
    for (int left = p.random.count(5, 100); left > 0; --left) working_set.push_back(p.acquire(kSuspect, size));
    p.loop(p.step_at(0.5, 1.5) / count, [&](int) { p.temporary(kSuspect, size); });
  }
}

// Each evaluation gathers its outputs, which live until it ends or until the next one starts.
void periodic_evaluation(Program& p) {
  const double size = p.some_size();
  const int epochs = p.random.integer(2, 10), batches = p.step_at(0.05, 0.35) / epochs + 1;
  const bool kept_until_next = p.random.chance(0.5);
  Held outputs;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    p.loop(p.steps() / epochs, [&](int) { p.temporary(kElsewhere, size); });
    p.release_all(outputs);
    p.other_loop(batches, [&](int) { outputs.push_back(p.acquire(kSuspect, size)); });
    if (!kept_until_next) p.release_all(outputs);
  }
}

// The suspect's share grows for the whole run, and the total does not.
void replaced_one_by_one(Program& p) {
  const double size = p.some_size();
  const bool in_order = p.random.chance(0.5);
  std::vector<Handle> slots(p.step_at(0.3, 1.5));
  for (Handle& slot : slots) slot = p.acquire(kElsewhere, size);
  p.loop([&](int step) {
    Handle& slot = slots[(in_order ? step : p.random.bits()) % slots.size()];
    p.release(std::exchange(slot, p.acquire(kSuspect, size)));
  });
}

// Sequences lengthen to a limit, and stay there.
void peak_rises_to_a_limit(Program& p) {
  const double size = p.some_size(), limit = p.step_at(0.1, 0.7);
  p.loop([&](int step) { p.temporary(kSuspect, size * (0.2 + std::min(1.0, step / limit))); });
}

// A key-value cache that is regrown for each token, and dropped after each request.
void regrown_for_each_request(Program& p) {
  const double row = p.some_size() / 16, tokens = p.steps() / p.random.scale(4, 40);
  int length = 0, wanted = 0;
  Handle cache = p.acquire(kSuspect, row);
  p.loop([&](int) {
    if (++length > wanted) {
      length = 1;
      wanted = static_cast<int>(tokens * p.random.uniform(0.2, 1.8)) + 1;
    }
    p.release(std::exchange(cache, p.acquire(kSuspect, row * length)));
  });
}

// The driver loads each kernel on first use.
void meter_warms_up(Program& p) {
  p.use_meter();
  const int kernels = std::max(2, static_cast<int>(p.steps() / p.random.scale(4, 100)));
  const double each = p.random.scale(20, 500) * kMiB / kernels;
  std::set<int> loaded;
  p.loop([&](int) {
    loaded.insert(p.random.integer(1, kernels));
    p.set_hidden(each * std::ssize(loaded));
  });
}

void meter_wanders(Program& p) {
  p.use_meter();
  const double range = p.random.scale(4, 400) * kMiB, stride = range * p.random.scale(0.02, 0.5);
  double level = 0;
  p.loop([&](int) { p.set_hidden(level = std::clamp(level + stride * p.random.normal(), 0.0, range)); });
}

// The window's true size is constant, and its estimate wanders.
void sampled_window(Program& p) {
  const int capacity = std::max(1, p.step_at(0.01, 0.4)), each_step = p.random.count(10, 100);
  const double total = p.random.scale(4, 400) * kMiB, block = std::round(total / capacity / each_step);
  const double interval = total / p.random.scale(5, 500);
  std::deque<Held> window;
  p.loop([&](int) {
    window.push_back(p.allocate_heap(kSuspect, block, each_step, interval));
    for (; std::ssize(window) > capacity; window.pop_front()) p.free_heap(window.front());
  });
}

constexpr Family kFamilies[] = {
    {"balanced", balanced},
    {"fixed_cache", fixed_cache},
    {"late_filling_cache", late_filling_cache},
    {"cache_in_a_silent_loop", cache_in_a_silent_loop},
    {"cache_larger_than_the_run", cache_larger_than_the_run},
    {"coupon_collector_cache", coupon_collector_cache},
    {"cache_of_shapes", cache_of_shapes},
    {"lru_with_varied_sizes", lru_with_varied_sizes},
    {"late_filling_replay_buffer", late_filling_replay_buffer},
    {"sawtooth_of_few_teeth", sawtooth_of_few_teeth},
    {"irregular_sawtooth", irregular_sawtooth},
    {"generational_collector", generational_collector},
    {"bounded_queue", bounded_queue},
    {"random_walk", random_walk},
    {"record_setting_pool", record_setting_pool},
    {"record_setting_buffer", record_setting_buffer},
    {"slow_load", slow_load},
    {"lazy_set_up", lazy_set_up},
    {"phases", phases},
    {"periodic_evaluation", periodic_evaluation},
    {"replaced_one_by_one", replaced_one_by_one},
    {"peak_rises_to_a_limit", peak_rises_to_a_limit},
    {"regrown_for_each_request", regrown_for_each_request},
    {"meter_warms_up", meter_warms_up},
    {"meter_wanders", meter_wanders},
    {"sampled_window", sampled_window},
};

}  // namespace

std::span<const Family> healthy_families() { return kFamilies; }

}  // namespace gpuleak::corpus
