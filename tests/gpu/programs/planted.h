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

inline void run_case(const Cases& cases, int count, char** arguments) {
  require(count == 3 && cases.count(arguments[1]) != 0, "usage: PROGRAM CASE leak|fixed");
  const auto acquire = cases.at(arguments[1]);
  const bool fixed = std::string(arguments[2]) == "fixed";
  ok(cudaFree(nullptr));  // makes the context here, so that no case's line is charged with it
  for (int step = 0; step < kSteps; ++step) {
    const Release release = acquire();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (fixed) release();
  }
  ok(cudaDeviceSynchronize());
}
