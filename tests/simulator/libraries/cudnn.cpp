// cuDNN: only a handle and a version, without which XLA compiles nothing and ONNX Runtime starts no session.
#include <cstddef>

namespace {

constexpr int kSuccess = 0;
constexpr int kVersion[] = {9, 99, 0};
char any_handle;

}  // namespace

extern "C" {

int cudnnCreate(void** handle) {
  *handle = &any_handle;
  return kSuccess;
}

int cudnnDestroy() { return kSuccess; }

int cudnnSetStream() { return kSuccess; }

int cudnnGetProperty(int which, int* value) {
  *value = kVersion[which];
  return kSuccess;
}

size_t cudnnGetVersion() { return kVersion[0] * 10000 + kVersion[1] * 100; }

}  // extern "C"
