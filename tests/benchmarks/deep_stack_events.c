// Benchmark: alloc/free pairs from deep stacks.
//
//   deep_stack_events [PAIRS [THREADS [PAIRS_PER_STEP [DEPTH [BYTES]]]]]
//
// PAIRS (default 1000000) is shared among THREADS workers (default 1). With PAIRS_PER_STEP > 0
// every worker starts and joins a new thread for each step of that many pairs. Each pair comes
// from one of 48 stacks of about DEPTH frames (default 30). The stack changes on every pair and
// the stacks part near the root, so remembering only the previous stack gains little.
// The last line of stdout is wall-clock ns per pair, a bare number.
//
//   cc -O2 -g -pthread deep_stack_events.c                       malloc / free
//   cc -O2 -g -pthread -DUSE_CUDA -I/usr/local/cuda/include deep_stack_events.c -lcuda
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noipa))  // NOLINT(clang-diagnostic-unknown-attributes)
#define KEEP(x) __asm__ volatile("" : : "r"(x) : "memory")
enum { SITES = 48, LINKS = 16, MAX_THREADS = 256, FIXED_FRAMES = 5 };

static void require(int status, const char* what) {
  if (status == 0) return;
  fprintf(stderr, "%s failed: %d\n", what, status);
  exit(1);
}

#ifdef USE_CUDA
#include <cuda.h>
static CUcontext context;
static void enter_thread(void) { require(cuCtxSetCurrent(context), "cuCtxSetCurrent"); }
static void set_up(void) {
  CUdevice device;
  require(cuInit(0), "cuInit");
  require(cuDeviceGet(&device, 0), "cuDeviceGet");
  require(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  enter_thread();
}
#define PAIR(size)                                   \
  CUdeviceptr p;                                     \
  require(cuMemAlloc_v2(&p, size), "cuMemAlloc_v2"); \
  require(cuMemFree_v2(p), "cuMemFree_v2")
#else
static void enter_thread(void) {}
static void set_up(void) {}
#define PAIR(size)        \
  void* p = malloc(size); \
  require(!p, "malloc");  \
  KEEP(p);                \
  free(p)
#endif

static size_t smallest = 64;

#define EIGHT(M, hi) M(hi##0) M(hi##1) M(hi##2) M(hi##3) M(hi##4) M(hi##5) M(hi##6) M(hi##7)
#define ALL_LINKS(M) EIGHT(M, 0) EIGHT(M, 01)
#define ALL_SITES(M) ALL_LINKS(M) EIGHT(M, 02) EIGHT(M, 03) EIGHT(M, 04) EIGHT(M, 05)

#define DEFINE_SITE(n)               \
  static FRAME void site_##n(void) { \
    PAIR(smallest + 16 * n);         \
    KEEP(0);                         \
  }
#define NAME_SITE(n) site_##n,
ALL_SITES(DEFINE_SITE)
static void (*const sites[SITES])(void) = {ALL_SITES(NAME_SITE)};

// Links have frames of different sizes. Their order in a stack depends on the site.
static void (*const links[LINKS])(unsigned, unsigned);
#define DEFINE_LINK(n)                                             \
  static FRAME void link_##n(unsigned site, unsigned left) {       \
    char pad[16 + 24 * n];                                         \
    KEEP(pad);                                                     \
    if (left > 1)                                                  \
      links[(n + 1 + 2 * (site / LINKS)) % LINKS](site, left - 1); \
    else                                                           \
      sites[site]();                                               \
    KEEP(pad);                                                     \
  }
#define NAME_LINK(n) link_##n,
ALL_LINKS(DEFINE_LINK)
static void (*const links[LINKS])(unsigned, unsigned) = {ALL_LINKS(NAME_LINK)};

struct range {
  long first, count;
};
static long per_step, depth = 30;

static FRAME void* step(void* arg) {
  const struct range* r = arg;
  enter_thread();
  for (long i = r->first; i < r->first + r->count; i++) {
    unsigned site = (unsigned)(i % SITES);
    links[site % LINKS](site, (unsigned)(depth - FIXED_FRAMES));
  }
  return NULL;
}

static FRAME void* worker(void* arg) {
  const struct range* all = arg;
  if (per_step == 0) step(arg);
  for (long done = 0; per_step > 0 && done < all->count; done += per_step) {
    struct range r = {all->first + done, all->count - done < per_step ? all->count - done : per_step};
    pthread_t t;
    require(pthread_create(&t, NULL, step, &r), "pthread_create");
    require(pthread_join(t, NULL), "pthread_join");
  }
  return NULL;
}

int main(int argc, char** argv) {
  long pairs = argc > 1 ? atol(argv[1]) : 1000000, threads = argc > 2 ? atol(argv[2]) : 1;
  if (argc > 3) per_step = atol(argv[3]);
  if (argc > 4) depth = atol(argv[4]);
  if (argc > 5) smallest = (size_t)atol(argv[5]);
  if (argc > 6 || pairs < 1 || threads < 1 || threads > MAX_THREADS || per_step < 0 || depth <= FIXED_FRAMES ||
      depth > 1000) {
    fprintf(stderr, "usage: %s [PAIRS [THREADS(1-256) [PAIRS_PER_STEP [DEPTH(6-1000) [BYTES]]]]]\n", argv[0]);
    return 2;
  }
  set_up();
  pthread_t ids[MAX_THREADS];
  struct range ranges[MAX_THREADS];
  struct timespec a, b;
  clock_gettime(CLOCK_MONOTONIC, &a);
  for (long t = 0, first = 0; t < threads; first += ranges[t++].count) {
    ranges[t] = (struct range){first, pairs / threads + (t < pairs % threads)};
    require(pthread_create(&ids[t], NULL, worker, &ranges[t]), "pthread_create");
  }
  for (long t = 0; t < threads; t++) require(pthread_join(ids[t], NULL), "pthread_join");
  clock_gettime(CLOCK_MONOTONIC, &b);
  printf("pairs=%ld threads=%ld pairs_per_step=%ld depth=%ld; ns per pair:\n", pairs, threads, per_step, depth);
  printf("%.1f\n", ((b.tv_sec - a.tv_sec) * 1e9 + (b.tv_nsec - a.tv_nsec)) / pairs);
  return 0;
}
