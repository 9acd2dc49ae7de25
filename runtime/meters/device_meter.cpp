#include "runtime/meters/device_meter.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/record/recorder.h"
#include "runtime/support/system.h"

namespace gpuleak {

MeterSignals meter_signals;

namespace {

constexpr uint64_t kShortestGap = 4'000'000, kLongestGap = 5'000'000'000, kReadingsPerAge = 200;
constexpr uint64_t kGapPerCost = 25;
constexpr uint64_t kLongestWait = 300'000'000;
constexpr int kRisesThatMeanGrowth = 3;

struct Device {
  std::atomic<bool> watched;
  Uuid uuid;
  std::atomic<NvmlDevice> handle;
  std::atomic<bool> has_process_figure;
  bool searched, has_graphics;
  uint64_t total, highest;
  std::atomic<uint64_t> recent_rises;  // a bit for each of the last readings
};

struct {
  std::array<Device, 128> devices;
  std::atomic<bool> started, wants_graphics, stopping;
  std::atomic<bool> in_nvml;  // whoever sets it may read
  std::atomic<int> forks;
  uint64_t graphics_rounds, unsettled_rounds;
} meter;

void sleep_ns(uint64_t length) {
  const timespec time{static_cast<time_t>(length / 1'000'000'000), static_cast<long>(length % 1'000'000'000)};
  syscall(SYS_nanosleep, &time, nullptr);
}

// The wait is bounded: the meter may itself be waiting for a lock that this thread holds.
void wait_for_reader() {
  for (uint64_t waited = 0; meter.in_nvml && waited < kLongestWait; waited += 200'000) sleep_ns(200'000);
}

class Reading {
 public:
  Reading() : mine_(!meter.in_nvml.exchange(true)) {}
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading() {
    if (mine_) meter.in_nvml = false;
  }
  explicit operator bool() const { return mine_ && meter.forks == 0 && !meter.stopping; }

 private:
  bool mine_;
};

uint32_t count_calls(std::atomic<uint32_t> MeterSignals::Calls::*which) {
  uint32_t count = 0;
  for (MeterSignals::Calls& calls : meter_signals.calls) count += calls.*which;
  return count;
}

bool no_call_since(uint32_t ended_before) { return count_calls(&MeterSignals::Calls::begun) == ended_before; }

Event reading_of(Meter kind, int8_t device, uint64_t bytes) {
  return {.bytes = bytes, .detail = static_cast<uint32_t>(kind), .op = Op::meter, .device = device};
}

void write(Meter kind, int8_t device, uint64_t bytes) { record(reading_of(kind, device, bytes)); }

bool is_growing(const Device& device) { return std::popcount(device.recent_rises.load()) >= kRisesThatMeanGrowth; }

void find_cuda_device(Device& device) {
  device.searched = true;
  NvmlDevice handle = find_device(device.uuid);
  if (handle == nullptr) return note(NoteCode::no_meter, "NVML does not know the device's UUID");
  note_device_name(handle);
  for (size_t index = kFirstGlDevice; index < meter.devices.size(); ++index) {
    if (meter.devices[index].handle != handle) continue;
    meter.devices[index].handle = nullptr;
    write(Meter::device_total, static_cast<int8_t>(index), 0);  // it has a CUDA ordinal from now on
  }
  device.handle = handle;
}

// GL does not say which GPU it is on, but NVML lists the process there.
void find_graphics_devices() {
  for (int index = 0; kFirstGlDevice + index < std::ssize(meter.devices); ++index) {
    NvmlDevice handle = device_at(index);
    if (handle == nullptr) return;
    if (std::ranges::any_of(meter.devices, [handle](const Device& known) { return known.handle == handle; }) ||
        !process_use(handle).graphics)
      continue;
    note_device_name(handle);
    meter.devices[kFirstGlDevice + index].handle = handle;
  }
}

// Returns whether the reading was settled.
bool read_device(Device& device, int8_t number) {
  const uint32_t ended_before = count_calls(&MeterSignals::Calls::ended);
  const ProcessUse own = process_use(device.handle);
  const DeviceUse all = device_use(device.handle);
  if (device.total != all.total && all.total != 0) write(Meter::device_total, number, device.total = all.total);
  if (own.graphics && !std::exchange(device.has_graphics, true)) write(Meter::graphics, number, 1);
  if (own.bytes != 0) record_reading(reading_of(Meter::process, number, own.bytes), no_call_since, ended_before);
  device.has_process_figure = device.has_process_figure || own.bytes != 0;
  if (all.total != 0 && device.has_process_figure) {
    write(Meter::device_used, number, all.used);
  } else if (all.total != 0) {
    record_reading(reading_of(Meter::device_used, number, all.used), no_call_since, ended_before);
  }

  const uint64_t figure = device.has_process_figure ? own.bytes : all.used;
  device.recent_rises = device.recent_rises << 1 | (figure > device.highest ? 1 : 0);
  device.highest = std::max(device.highest, figure);
  return no_call_since(ended_before);
}

void read_devices() {
  if (meter.wants_graphics && std::has_single_bit(++meter.graphics_rounds)) find_graphics_devices();
  bool settled = true;
  for (Device& device : meter.devices) {
    if (device.watched && !device.searched) find_cuda_device(device);
    if (device.handle != nullptr)
      settled = read_device(device, static_cast<int8_t>(&device - meter.devices.data())) && settled;
  }
  meter.unsettled_rounds = settled ? 0 : meter.unsettled_rounds + 1;
  meter_signals.growing = std::ranges::any_of(meter.devices, is_growing);
}

// After its main thread's pthread_exit a process lives on until its last thread ends, which must not be this one.
bool is_last_thread() {
  struct stat status;
  return stat("/proc/self/task", &status) == 0 && status.st_nlink <= 4 && stat("/proc/self/cwd", &status) != 0 &&
         errno == ENOENT;
}

void stop_at_exit() {
  const OwnWork own_work;
  if (!meter.started || meter.stopping) return;
  wait_for_reader();
  if (const Reading reading; reading && meter_signals.running) read_devices();
  meter.stopping = true;
  meter_signals.growing = meter_signals.starved = false;
  wait_for_reader();
}

void* run(void*) {
  this_thread.busy = this_thread.in_own_work = true;
  syscall(SYS_prctl, PR_SET_NAME, "gpuleak-meter");
  meter_signals.running = load_nvml();
  // Handlers run in reverse, so this one comes before NVML's own.
  if (meter_signals.running) std::atexit(stop_at_exit);
  meter.in_nvml = false;
  const uint64_t started = clock_ns(CLOCK_MONOTONIC);
  uint64_t last_took = 0;
  while (meter_signals.running && !meter.stopping && is_recording() && !is_last_thread()) {
    const uint64_t before = clock_ns(CLOCK_MONOTONIC);
    if (const Reading reading; reading) {
      read_devices();
      meter_signals.starved = meter.unsettled_rounds >= 2;
    }
    // The lesser of two, since one slow reading may only mean that this thread was kept waiting.
    const uint64_t took = clock_ns(CLOCK_MONOTONIC) - before, cost = std::min(took, std::exchange(last_took, took));
    sleep_ns(std::clamp(std::max((before - started) / kReadingsPerAge, kGapPerCost * cost), kShortestGap, kLongestGap));
  }
  return nullptr;
}

// A child has no meter thread, and starts its own if it uses a GPU.
void prepare_for_forks() {
  static constinit std::atomic<bool> prepared;
  if (prepared.exchange(true)) return;
  std::atexit(stop_at_exit);
  pthread_atfork(
      [] {
        ++meter.forks;
        const OwnWork own_work;
        wait_for_reader();
      },
      [] { --meter.forks; },
      [] {
        std::memset(static_cast<void*>(&meter), 0, sizeof meter);
        std::memset(static_cast<void*>(&meter_signals), 0, sizeof meter_signals);
      });
}

void start() {
  if (meter.started.exchange(true)) return;
  prepare_for_forks();
  meter.in_nvml = true;  // until NVML is loaded
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (pthread_t thread; pthread_create(&thread, &attributes, run, nullptr) != 0) {
    note(NoteCode::no_meter, "its thread could not be started");
    meter.in_nvml = false;
  }
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

bool is_watched(int8_t device) {
  return device < 0 || device >= kFirstGlDevice || meter.devices[device].watched.load(std::memory_order_relaxed);
}

void watch_cuda_device(int8_t device, const Uuid& uuid) {
  meter.devices[device].uuid = uuid;
  meter.devices[device].watched = true;
  start();
}

void watch_graphics() {
  if (!meter.wants_graphics.load(std::memory_order_relaxed) && !meter.wants_graphics.exchange(true)) start();
}

void read_meters_now() {
  if (const Reading reading; reading && meter_signals.starved.exchange(false)) read_devices();
}

size_t read_growing_figures(std::span<Figure> figures) {
  if (meter.forks != 0 || meter.stopping) return 0;
  size_t count = 0;
  for (const Device& device : meter.devices) {
    NvmlDevice handle = device.handle;
    if (handle == nullptr || !is_growing(device) || count == figures.size()) continue;
    const bool wide = !device.has_process_figure;
    figures[count++] = {static_cast<int8_t>(&device - meter.devices.data()), wide,
                        wide ? device_use(handle).used : process_use(handle).bytes};
  }
  return count;
}

}  // namespace gpuleak
