// NCCL: a communicator holds a buffer on its device, and nothing passes between ranks. Arguments that are not read
// are left undeclared.
#include <array>

#include "driver.h"

using namespace simulator;

namespace {

enum Result { kSuccess = 0, kCudaError = 1, kInvalidArgument = 4 };

constexpr size_t kBufferBytes = 8 << 20;

// By ncclDataType_t.
constexpr std::array<size_t, 12> kElementBytes{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

struct Communicator {
  CUdeviceptr buffer;
  int ranks;
  int rank;
};

Result create(void** communicator, int ranks, int rank) {
  CUdeviceptr buffer = 0;
  if (ensure_context() != CUDA_SUCCESS || driver().cuMemAlloc(&buffer, kBufferBytes) != CUDA_SUCCESS) return kCudaError;
  *communicator = new Communicator{buffer, ranks, rank};
  return kSuccess;
}

Result give(int* result, int value) {
  *result = value;
  return kSuccess;
}

}  // namespace

struct UniqueId {
  char bytes[128];
};

#define DOES_NOTHING(name) \
  int nccl##name() { return kSuccess; }

extern "C" {

int ncclGetVersion(int* version) { return give(version, 22809); }

const char* ncclGetErrorString(int result) { return result == kSuccess ? "no error" : "error (simulated NCCL)"; }

const char* ncclGetLastError() { return ""; }

int ncclGetUniqueId(UniqueId* id) {
  *id = {"simulated"};
  return kSuccess;
}

int ncclCommInitRank(void** communicator, int ranks, UniqueId, int rank) { return create(communicator, ranks, rank); }

int ncclCommInitRankConfig(void** communicator, int ranks, UniqueId, int rank) {
  return create(communicator, ranks, rank);
}

int ncclCommInitAll(void** communicators, int count, const int* devices) {
  CUcontext before = nullptr;
  if (driver().status != CUDA_SUCCESS || driver().cuCtxGetCurrent(&before) != CUDA_SUCCESS) return kCudaError;
  Result result = kSuccess;
  for (int rank = 0; rank < count && result == kSuccess; ++rank) {
    const bool selected = select_device(devices != nullptr ? devices[rank] : rank) == CUDA_SUCCESS;
    result = selected ? create(&communicators[rank], count, rank) : kCudaError;
  }
  driver().cuCtxSetCurrent(before);
  return result;
}

int ncclCommDestroy(void* communicator) {
  if (communicator != nullptr) driver().cuMemFree(static_cast<Communicator*>(communicator)->buffer);
  delete static_cast<Communicator*>(communicator);
  return kSuccess;
}

int ncclCommAbort(void* communicator) { return ncclCommDestroy(communicator); }

int ncclCommCount(void* communicator, int* ranks) {
  return give(ranks, static_cast<Communicator*>(communicator)->ranks);
}

int ncclCommUserRank(void* communicator, int* rank) {
  return give(rank, static_cast<Communicator*>(communicator)->rank);
}

int ncclCommGetAsyncError(void* /*communicator*/, int* error) { return give(error, kSuccess); }

// As if every rank had sent what this one does: DistributedDataParallel checks that they agree.
int ncclAllGather(CUdeviceptr from, CUdeviceptr to, size_t count, unsigned type, void* communicator, CUstream stream) {
  if (type >= kElementBytes.size()) return kInvalidArgument;
  if (ensure_context() != CUDA_SUCCESS) return kCudaError;
  const size_t bytes = count * kElementBytes[type];
  for (int rank = 0; rank < static_cast<Communicator*>(communicator)->ranks; ++rank) {
    if (driver().cuMemcpyAsync(to + rank * bytes, from, bytes, stream) != CUDA_SUCCESS) return kCudaError;
  }
  return kSuccess;
}

DOES_NOTHING(CommFinalize)
DOES_NOTHING(CommRegister)
DOES_NOTHING(CommDeregister)
DOES_NOTHING(GroupStart)
DOES_NOTHING(GroupEnd)
DOES_NOTHING(Bcast)
DOES_NOTHING(Broadcast)
DOES_NOTHING(Reduce)
DOES_NOTHING(AllReduce)
DOES_NOTHING(ReduceScatter)
DOES_NOTHING(Send)
DOES_NOTHING(Recv)

}  // extern "C"
