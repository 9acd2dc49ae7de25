// Leaks a thread a step from an inlined function. The tests compile it, each in its own way.
#include <gpuleak.h>
#include <pthread.h>
#include <unistd.h>

namespace app {

[[gnu::always_inline]] inline void start_worker() {
  pthread_t thread{};
  const auto work = [](void* unused) { return unused; };
  if (pthread_create(&thread, nullptr, work, nullptr) != 0) _exit(1);  // culprit
}

template <typename Number>
[[gnu::noinline]] void step(Number pause) {
  start_worker();  // inlines it
  usleep(pause);
}

}  // namespace app

int main(int count, char**) {
  for (int index = 0; index < 60; ++index) {
    app::step(4000 * count);  // calls it
    gpuleak_step();
  }
}
