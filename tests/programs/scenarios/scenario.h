// What the scenario programs share. Each is run as PROGRAM NAME=VALUE... on the simulated driver.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "support.h"

constexpr size_t kMiB = 1 << 20;

class Settings {
 public:
  Settings(int count, char** arguments, std::map<std::string, std::string> defaults) : values_(std::move(defaults)) {
    for (int index = 1; index < count; ++index) {
      const std::string argument = arguments[index], name = argument.substr(0, argument.find('='));
      if (name == argument || !values_.contains(name)) give_up("no such setting", argument);
      values_[name] = argument.substr(name.size() + 1);
    }
  }

  const std::string& text(const char* name) const { return values_.at(name); }
  int number(const char* name) const { return std::stoi(text(name)); }

 private:
  std::map<std::string, std::string> values_;
};

inline CUcontext use_device(int ordinal) {
  CUcontext context{};
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxRetain(&context, ordinal));
  ok(cuCtxSetCurrent(context));
  return context;
}

inline CUfunction load_kernel() {
  CUmodule module{};
  CUfunction kernel{};
  ok(cuModuleLoadData(&module, "image"));
  ok(cuModuleGetFunction(&kernel, module, "kernel"));
  return kernel;
}

inline void launch(CUfunction kernel) { ok(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr)); }

// One thread that lasts, and runs one task at a time while its caller waits.
class Worker {
 public:
  ~Worker() {
    run([this] { stopping_ = true; });
    thread_.join();
  }

  void run(std::function<void()> task) {
    std::unique_lock lock(mutex_);
    task_ = std::move(task);
    changed_.notify_all();
    changed_.wait(lock, [this] { return !task_; });
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      changed_.wait(lock, [this] { return static_cast<bool>(task_); });
      std::exchange(task_, nullptr)();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> task_;
  bool stopping_ = false;
  std::thread thread_{[this] { serve(); }};
};
