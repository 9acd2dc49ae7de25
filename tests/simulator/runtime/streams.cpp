// Streams and events. All work has finished by the time it is submitted, so host callbacks run at once.
#include "call.h"

using namespace simulator;

extern "C" {

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call_in_context(&Driver::cuCtxGetStreamPriorityRange, least, greatest);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call_in_context(&Driver::cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call_in_context(&Driver::cuStreamCreateWithPriority, stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return call_in_context(&Driver::cuStreamCreateWithPriority, stream, 0U, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return call(&Driver::cuStreamDestroy, stream); }

cudaError_t cudaStreamGetPriority(cudaStream_t, int* priority) { return give(priority, 0); }

cudaError_t cudaStreamQuery(cudaStream_t stream) { return call_in_context(&Driver::cuStreamQuery, stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return call_in_context(&Driver::cuStreamSynchronize, stream); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call_in_context(&Driver::cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned /*flags*/) {
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call_in_context(&Driver::cuEventCreate, event, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return call_in_context(&Driver::cuEventCreate, event, 0U); }

cudaError_t cudaEventDestroy(cudaEvent_t event) { return call(&Driver::cuEventDestroy, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call_in_context(&Driver::cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return call(&Driver::cuEventQuery, event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return call(&Driver::cuEventSynchronize, event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call(&Driver::cuEventElapsedTime, milliseconds, start, end);
}

}  // extern "C"
