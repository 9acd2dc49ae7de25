// busy_heap malloc|new LOST_SIZE TRAFFIC_SIZE leak|fixed: loses 3 MB over 5 s, while blocks of TRAFFIC_SIZE
// come and go at a thousand times that rate.
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>

namespace {

constexpr size_t kLostBytes = 3'000'000, kTrafficPerLostByte = 1000;
constexpr int kSteps = 500;
constexpr std::chrono::milliseconds kStepTime(10);

bool uses_new;
void* volatile escaped;

void release(void* block) { uses_new ? delete[] static_cast<char*>(block) : std::free(block); }

void churn(size_t bytes, size_t size) {
  static std::array<void*, 64> recent;
  for (size_t count = 0; count * size < bytes; ++count) {
    void*& slot = recent[count % recent.size()];
    release(slot);
    slot = uses_new ? new char[size] : std::malloc(size);
  }
}

void make_record(size_t size, bool leaks) {
  escaped = uses_new ? new char[size] : std::malloc(size);  // culprit
  std::memset(escaped, 1, size);
  if (!leaks) release(escaped);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) return std::fputs("usage: busy_heap malloc|new LOST_SIZE TRAFFIC_SIZE leak|fixed\n", stderr), 2;
  uses_new = std::string_view(arguments[1]) == "new";
  const size_t lost_size = std::strtoul(arguments[2], nullptr, 10);
  const size_t traffic_size = std::strtoul(arguments[3], nullptr, 10);
  const auto start = std::chrono::steady_clock::now();
  size_t lost = 0;
  for (int step = 1; step <= kSteps; ++step) {
    for (; lost < kLostBytes * step / kSteps; lost += lost_size) {
      churn(lost_size * kTrafficPerLostByte, traffic_size);
      make_record(lost_size, std::string_view(arguments[4]) == "leak");
    }
    std::this_thread::sleep_until(start + step * kStepTime);
  }
}
