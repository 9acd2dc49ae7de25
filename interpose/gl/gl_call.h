// What the GL rows are written with. GL calls return no status, and asking glGetError would take the program's error
// away, so where it matters whether a call worked, its effect is looked at.
#pragma once

#include "interpose/gl/current_context.h"
#include "interpose/hook/hook.h"
#include "runtime/meters/device_meter.h"
#include "runtime/meters/probe.h"

namespace gpuleak {

inline constexpr uint32_t kElementSlot = GL_ELEMENT_ARRAY_BUFFER;  // of a vertex array

// The object that a storage call reached. One that is still bound or attached somewhere can be given storage through
// that binding after its name has been deleted, and even after the name has gone to a new object.
struct StorageOwner {
  Resource resource;
  GLuint name;
  bool is_deleted = false;
  GLuint vertex_array = 0;  // if it was reached as that one's element buffer
};

// For binds and attachments, which mean nothing without a context.
class GlCall : public Call {
 public:
  using Call::Call;
  bool finish() const { return current_gl_context != nullptr; }

  static Bindings& bound() { return current_gl_context->bindings; }
  static Names& names() { return current_gl_context->names; }

  // For a name that the call bound. False if that cannot have worked.
  bool use_name(Resource resource, GLuint name) {
    return name == 0 || names().state(resource, name) >= Names::State::resizable || use_new_name(resource, name);
  }
  void create_if_absent(Resource resource, GLuint name);

  // For an object that the call gave storage, which leaves it in that state.
  static StorageOwner storage_owner(Resource resource, GLuint name, Names::State state);
  void resize(const StorageOwner& owner, uint32_t part, uint64_t bytes, uint64_t mipmap_bytes = 0);
  static void generate_mipmaps(GLuint texture);
  static void hold(Resource holder, uint64_t holder_name, uint32_t slot, Resource target, uint64_t target_name);
  static void detach(Resource holder, GLuint holder_name, Resource target, GLuint target_name);

 protected:
  static void record_in_context(Event event);

 private:
  bool use_new_name(Resource resource, GLuint name);
};

// For calls that create or delete. Without a context they do nothing, which is a misuse.
class GlLifetimeCall : public GlCall {
 public:
  using GlCall::GlCall;
  bool finish();

  bool has_context(Resource resource);
  void acquire(Resource resource, uint64_t name);
  void release(Resource resource, uint64_t name);
};

// For the calls of EGL, GLX and OSMesa, all of which return 0 on failure.
class WindowSystemCall : public Call {
 public:
  using Call::Call;
  bool finish() const { return result != 0; }

  void acquire(Resource resource, uint64_t display, uint64_t bytes = 0, uint64_t shared_with = 0);
  void retain(Resource resource, uint64_t handle);
  void end(Op op, Resource resource, uint64_t handle);
  void destroy_context(Resource resource, uint64_t handle);
  void end_on(uint64_t display, Resource resource, uint64_t handle);
  void make_current(Resource resource, uint64_t display, uint64_t context, uint64_t draw = 0, uint64_t read = 0);
};

// Once for each context, right after the call that made it current. At any other time, EGL's resolver would clear an
// error that the program has yet to read.
void load_queries(Borrowed<Queries::Resolver>& resolver);

// Taking a context is where a driver may set up for a new thread.
class MakeCurrentCall : public WindowSystemCall {
 public:
  MakeCurrentCall(const char* name, const void* real) : WindowSystemCall(name, real) {
    const bool is_first = !std::exchange(this_thread.used_gl, true);
    if (is_meter_growing()) probe_.begin(name, is_first ? Novelty::first_of_its_kind_on_thread : Novelty::repeated);
  }
  MakeCurrentCall(const MakeCurrentCall&) = delete;
  MakeCurrentCall& operator=(const MakeCurrentCall&) = delete;
  ~MakeCurrentCall() {
    if (!probe_.is_active()) return;
    const OwnWork own_work;
    probe_.end(stack());
  }

 private:
  Probe probe_;
};

// For those that return nothing.
class VoidWindowSystemCall : public WindowSystemCall {
 public:
  using WindowSystemCall::WindowSystemCall;
  bool finish() const { return true; }
};

inline constexpr auto kDraws = [](Call&) { record_work(1); };
inline constexpr auto kPresents = [](Call&) {
  ++this_thread.frames_presented;
  record_work(1);
};

// The audit takes a vendor library that was loaded with no row reached as proof that calls went past us.
inline constexpr auto kOnlyReached = [](Call&) {};

}  // namespace gpuleak

#define GL_HOOK_AS(CallType, function, ...) GPULEAK_HOOK(function, decltype(&::function), CallType, {}, __VA_ARGS__)
#define GL_HOOK(...) GL_HOOK_AS(GlCall, __VA_ARGS__)
#define GL_LIFETIME(...) GL_HOOK_AS(GlLifetimeCall, __VA_ARGS__)

// The same function under an extension's name.
#define GL_ALIAS(function, suffix) \
  GPULEAK_HOOK(function##suffix, decltype(&::function), hook_##function::This::Caller, {}, hook_##function::kMeaning)
