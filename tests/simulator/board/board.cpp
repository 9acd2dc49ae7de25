#include "board.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <string_view>

namespace simulator {
namespace {

// Above any pid_max, so that it never names a real process.
constexpr pid_t kFirstNeighbourPid = 5'000'000;

const auto kLoadTime = std::chrono::steady_clock::now();

std::span<Gpu> make_gpus() {
  const int devices = settings().devices;
  const int instances = settings().mig_instances;
  const size_t count = devices * (1 + instances);
  // Never destroyed: programs call the driver from their exit handlers.
  const std::span gpus(new Gpu[count], count);
  for (int index = 0; index < devices; ++index) {
    gpus[index].index = index;
    gpus[index].total_bytes = settings().device_bytes;
    for (int instance = 0; instance < instances; ++instance) {
      Gpu& gpu = gpus[devices + index * instances + instance];
      gpu.index = index;
      gpu.instance = instance;
      gpu.total_bytes = settings().device_bytes / instances;
    }
  }
  return gpus;
}

}  // namespace

std::atomic<const Observer*> observer = nullptr;

std::span<Gpu> all_gpus() {
  static const std::span<Gpu> gpus = make_gpus();
  return gpus;
}

std::span<Gpu> physical_gpus() { return all_gpus().first(settings().devices); }

std::span<Gpu> instances_of(const Gpu& gpu) {
  if (gpu.is_instance()) return {};
  return all_gpus().subspan(settings().devices + gpu.index * settings().mig_instances, settings().mig_instances);
}

std::string Gpu::name() const {
  return "Simulated GPU " + std::to_string(index) + (is_instance() ? " MIG " + std::to_string(instance) : "");
}

std::string Gpu::pci_bus_id() const {
  char text[32];
  std::snprintf(text, sizeof text, "0000:%02x:00.0", index + 1);
  return text;
}

std::array<char, 16> Gpu::uuid() const {
  // The numbers come first, so that a short prefix tells two GPUs apart, as it does real ones.
  std::array<char, 16> bytes{static_cast<char>(0xa0 + index), static_cast<char>(instance + 1)};
  std::string_view("simulated-cuda").copy(&bytes[2], bytes.size() - 2);
  return bytes;
}

std::string Gpu::uuid_text() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = is_instance() ? "MIG" : "GPU";
  int position = 0;
  for (const unsigned char byte : uuid()) {
    if (position == 0 || position == 4 || position == 6 || position == 8 || position == 10) text += '-';
    text += kDigits[byte >> 4];
    text += kDigits[byte & 15];
    ++position;
  }
  return text;
}

size_t Gpu::place() const { return this - all_gpus().data(); }

std::atomic<size_t>& Gpu::used_bytes() const { return own_bytes(place()); }

std::vector<Tenant> Gpu::tenants() const { return tenants_of(place()); }

bool Gpu::has_neighbours() const {
  return index == settings().neighbour_device && instance == (settings().mig_instances != 0 ? 0 : -1);
}

size_t Gpu::steady_bytes() const {
  const auto sizes = settings().steady_neighbours;
  return has_neighbours() ? std::accumulate(sizes.begin(), sizes.end(), size_t{0}) : 0;
}

size_t Gpu::grown_bytes() {
  if (!has_neighbours() || settings().neighbour_bytes_per_second == 0) return 0;
  const std::chrono::duration<double> age = std::chrono::steady_clock::now() - kLoadTime;
  const size_t room = total_bytes - std::min(total_bytes, steady_bytes() + tenant_bytes(place()));
  const auto wanted = static_cast<size_t>(std::min<double>(age.count() * settings().neighbour_bytes_per_second, room));
  size_t held = grown_bytes_;
  while (held < wanted && !grown_bytes_.compare_exchange_weak(held, wanted)) {
  }
  return std::max(held, wanted);
}

std::vector<Tenant> Gpu::neighbours() {
  std::vector<Tenant> found;
  if (!has_neighbours()) return found;
  pid_t pid = kFirstNeighbourPid;
  for (const size_t bytes : settings().steady_neighbours) found.push_back({++pid, bytes});
  if (const size_t bytes = grown_bytes(); bytes != 0) found.push_back({kFirstNeighbourPid, bytes});
  return found;
}

size_t Gpu::free_bytes() {
  return total_bytes - std::min(total_bytes, steady_bytes() + grown_bytes() + tenant_bytes(place()));
}

}  // namespace simulator
