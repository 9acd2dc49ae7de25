// The loop that the native programs share: PROGRAM CASE leak|fixed.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>

constexpr int kSteps = 60;
constexpr size_t kBytes = 4 << 20;

// A case acquires something, and returns how to give it back. Only the fixed twin does so.
using Release = std::function<void()>;
using Cases = std::map<std::string, Release (*)()>;

inline void require(bool condition, const char* problem, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "%s (line %d)\n", problem, line);
  std::exit(1);
}

inline void ok(cudaError_t result, int line = __builtin_LINE()) {
  require(result == cudaSuccess, cudaGetErrorString(result), line);
}

inline bool is_fixed_twin(int count, char** arguments) {
  require(count == 3, "usage: PROGRAM CASE leak|fixed");
  return std::string(arguments[2]) == "fixed";
}

// The leaking twin does each step on a new thread, and the fixed one does all on one thread that lasts.
inline void run_on_threads(bool fixed, int steps, const std::function<void()>& step) {
  const auto run = [&step](int count) {
    for (; count > 0; --count) {
      step();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  };
  const int each = fixed ? steps : 1;
  for (int done = 0; done < steps; done += each) std::thread(run, each).join();
}

inline void run_case(const Cases& cases, int count, char** arguments) {
  const bool fixed = is_fixed_twin(count, arguments);
  require(cases.count(arguments[1]) != 0, "no such case");
  const auto acquire = cases.at(arguments[1]);
  ok(cudaFree(nullptr));  // makes the context here, so that no case's line is charged with it
  for (int step = 0; step < kSteps; ++step) {
    const Release release = acquire();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (fixed) release();
  }
  ok(cudaDeviceSynchronize());
}
