// Each API's lifetime rules, as the ledger applies them.
#include "ledger/ledger.h"

#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

using enum Resource;

constexpr uint64_t kFirst = 0xa000, kSecond = 0xb000, kMiB = 1 << 20;

class Calls {
 protected:
  // An event that ends something overlaps no other call unless it says so.
  void apply(Event event) {
    const bool ends = event.op == Op::release || event.op == Op::release_shared || event.op == Op::destroy ||
                      event.op == Op::clear || event.op == Op::unmap_range;
    if (ends && event.began == 0) event.began = events();
    if (event.context == 0 && !is_context(event.resource)) event.context = current;
    event.time = events();
    event.sequence = events() + 1;
    event.stack = 1;
    event.thread = event.thread != 0 ? event.thread : 1;
    REQUIRE(ledger.apply(event) == Ledger::Status::ok);
  }
  void call(Op op, Resource resource, uint64_t handle, uint64_t bytes = 0) {
    apply({.handle = handle, .bytes = bytes, .op = op, .resource = resource});
  }
  void make(Resource resource, uint64_t handle, uint64_t bytes = 0) { call(Op::acquire, resource, handle, bytes); }
  void drop(Resource resource, uint64_t handle) { call(Op::release, resource, handle); }
  void make_current(uint64_t context, uint32_t on_thread) {
    apply({.handle = context, .thread = on_thread, .op = Op::make_current, .resource = egl_context});
  }

  uint32_t events() const { return static_cast<uint32_t>(ledger.totals().events); }
  Level level(Resource resource, Measure measure = Measure::held) const {
    Level total;
    for (const Site& site : ledger.history().sites()) {
      if (site.key.measure != measure || site.key.resource != resource) continue;
      total.objects += site.live.objects;
      total.bytes += site.live.bytes;
    }
    return total;
  }
  uint64_t live(Resource resource) const { return level(resource).objects; }
  uint64_t misuses(Misuse misuse) const {
    uint64_t count = 0;
    for (const Site& site : ledger.history().sites())
      if (site.key.measure == Measure::misuses && site.key.misuse == misuse) count += site.live.objects;
    return count;
  }

  Ledger ledger;
  uint64_t current = kFirst;
};

struct Cuda : Calls {
  Cuda() { make(cuda_context, kFirst); }
};

struct Gl : Calls {
  Gl() { make(egl_context, kFirst); }

  void make_sharing_context() {
    apply({.handle = kSecond, .shares_with = kFirst, .op = Op::acquire, .resource = egl_context});
  }
  void set_image(uint32_t part, uint64_t bytes, uint64_t chain = 0) {
    apply({.handle = 1, .bytes = bytes, .mipmap_bytes = chain, .part = part, .op = Op::resize, .resource = texture});
  }
  void attach(uint64_t image) {
    apply({.handle = 1, .related = image, .op = Op::hold, .resource = framebuffer, .related_resource = texture});
  }
};

struct Threads : Calls {
  void start(bool joinable) {
    apply({.handle = kFirst, .new_thread = 2, .is_joinable = joinable, .op = Op::acquire, .resource = thread});
  }
  void end() { apply({.handle = kFirst, .thread = 2, .op = Op::thread_exit}); }
};

TEST_CASE_METHOD(Cuda, "a context takes its memory with it, but not stream-ordered memory") {
  make(device_memory, 1, 100);
  make(pooled_memory, 2, 200);
  call(Op::destroy, cuda_context, kFirst);
  CHECK(live(device_memory) == 0);
  CHECK(level(pooled_memory).bytes == 200);
}

TEST_CASE_METHOD(Cuda, "one call frees device, managed and stream-ordered memory") {
  const Resource resource = GENERATE(device_memory, managed_memory, pooled_memory);
  make(resource, 1, 100);
  REQUIRE(live(resource) == 1);
  drop(device_memory, 1);
  CHECK(live(resource) == 0);
}

TEST_CASE_METHOD(Cuda, "a reset empties a context and keeps it") {
  make(stream, 1);
  call(Op::clear, cuda_context, kFirst);
  CHECK(live(stream) == 0);
  CHECK(live(cuda_context) == 1);
}

TEST_CASE_METHOD(Cuda, "a primary context ends with its last reference") {
  call(Op::retain, cuda_context, kFirst);
  drop(cuda_context, kFirst);
  CHECK(live(cuda_context) == 1);
  drop(cuda_context, kFirst);
  CHECK(live(cuda_context) == 0);
}

TEST_CASE_METHOD(Cuda, "released physical memory lives until it is unmapped, across gaps") {
  for (const uint64_t handle : {1, 2}) {
    make(physical_memory, handle, 2 * kMiB);
    apply({.handle = handle * 4 * kMiB, .related = handle, .bytes = 2 * kMiB, .op = Op::acquire, .resource = mapping});
    drop(physical_memory, handle);
  }
  CHECK(live(physical_memory) == 2);
  call(Op::unmap_range, mapping, 4 * kMiB, 6 * kMiB);
  CHECK(live(physical_memory) == 0);
}

TEST_CASE_METHOD(Cuda, "a free does not cancel an allocation that reused its address meanwhile") {
  make(device_memory, 1, 100);
  const uint32_t free_began = events();
  make(device_memory, 1, 200);
  apply({.handle = 1, .began = free_began, .op = Op::release, .resource = device_memory});
  CHECK(level(device_memory) == Level{1, 200});
  CHECK(ledger.totals().unknown_frees == 0);
}

TEST_CASE_METHOD(Cuda, "a free of what was never seen is counted") {
  drop(device_memory, 7);
  CHECK(ledger.totals().unknown_frees == 1);
}

TEST_CASE_METHOD(Cuda, "unregistering a mapped resource is a misuse, and ends the map") {
  make(graphics_resource, 1);
  make(graphics_map, 1);
  drop(graphics_resource, 1);
  CHECK(misuses(Misuse::unregistered_while_mapped) == 1);
  CHECK(live(graphics_map) == 0);
}

TEST_CASE_METHOD(Gl, "one name in two unshared contexts is two objects") {
  make(texture, 1);
  make(egl_context, current = kSecond);
  make(texture, 1);
  CHECK(live(texture) == 2);
  drop(texture, 1);
  drop(texture, 1);
  CHECK(live(texture) == 1);
  CHECK(misuses(Misuse::unknown_name) == 1);
}

TEST_CASE_METHOD(Gl, "textures last as long as the share group, and framebuffers as long as their context") {
  make_sharing_context();
  make(texture, 1);
  make(framebuffer, 1);
  drop(egl_context, kFirst);
  CHECK(live(texture) == 1);
  CHECK(live(framebuffer) == 0);
  drop(egl_context, kSecond);
  CHECK(live(texture) == 0);
}

TEST_CASE_METHOD(Gl, "a deleted texture lives while it is attached") {
  make(texture, 5);
  make(framebuffer, 1);
  attach(5);
  drop(texture, 5);
  REQUIRE(live(texture) == 1);
  SECTION("until the attachment is emptied") { attach(0); }
  SECTION("until the framebuffer is deleted") { drop(framebuffer, 1); }
  CHECK(live(texture) == 0);
}

TEST_CASE_METHOD(Gl, "a texture's bytes are the sum of its images as last given") {
  set_image(0, 100);
  set_image(0, 400, 130);
  set_image(1, 100);
  CHECK(level(texture) == Level{1, 500});
  call(Op::generate_mipmaps, texture, 1);
  call(Op::generate_mipmaps, texture, 1);
  CHECK(level(texture).bytes == 530);
  set_image(kWholeObject, 64);
  CHECK(level(texture).bytes == 64);
}

TEST_CASE_METHOD(Gl, "a destroyed context lives while it is current") {
  make_current(kFirst, 1);
  drop(egl_context, kFirst);
  CHECK(live(egl_context) == 1);
  make_current(0, 1);
  CHECK(live(egl_context) == 0);
}

TEST_CASE_METHOD(Gl, "a thread that ends with a context current keeps it for ever") {
  make_current(kFirst, 2);
  apply({.thread = 2, .op = Op::thread_exit});
  drop(egl_context, kFirst);
  CHECK(live(egl_context) == 1);
  CHECK(misuses(Misuse::exit_while_current) == 1);
}

TEST_CASE_METHOD(Gl, "a context migrates only to new threads, and not to the first two") {
  for (const uint32_t visitor : {1, 2, 3, 4, 1, 2, 3, 4}) {
    make_current(kFirst, visitor);
    make_current(0, visitor);
  }
  CHECK(level(egl_context, Measure::migrations).objects == 2);
}

TEST_CASE_METHOD(Threads, "a joinable thread is held until it has both ended and been joined or detached") {
  start(true);
  const bool ends_first = GENERATE(true, false);
  ends_first ? end() : drop(thread, kFirst);
  CHECK(live(thread) == 1);
  ends_first ? drop(thread, kFirst) : end();
  CHECK(live(thread) == 0);
}

TEST_CASE_METHOD(Threads, "a detached thread is held until it ends") {
  start(false);
  CHECK(live(thread) == 1);
  end();
  CHECK(live(thread) == 0);
}

TEST_CASE_METHOD(Threads, "a site counts each thread once, and those that have ended") {
  start(false);
  for (const uint64_t handle : {1, 2}) apply({.handle = handle, .thread = 2, .op = Op::acquire, .resource = event});
  make(event, 3);
  end();
  const Site& site = ledger.history().sites().back();
  CHECK(site.threads == 2);
  CHECK(site.threads_ended == 1);
}

TEST_CASE("the ledger refuses a resource that it does not know") {
  CHECK(Ledger().apply({.op = Op::acquire, .resource = Resource::count}) == Ledger::Status::malformed);
}

}  // namespace
}  // namespace gpuleak
