// The activity API. Any kind can be enabled, and only CUPTI_ACTIVITY_KIND_MEMORY2 gives records.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "board.h"
#include "status.h"

using namespace simulator;

namespace {

using Record = CUpti_ActivityMemory4;

// The real library hands over a buffer when it is full; this one does after so many records.
constexpr size_t kRecordsPerDelivery = 4096;

struct Queue {
  std::mutex mutex;
  std::vector<Record> records;
  uint32_t events = 0;
  // Keeps deliveries in order. Recursive, because the client's callbacks may call the driver.
  std::recursive_mutex delivery;
};

std::atomic<CUpti_BuffersCallbackRequestFunc> request_buffer = nullptr;
std::atomic<CUpti_BuffersCallbackCompleteFunc> complete_buffer = nullptr;
std::atomic<CUpti_TimestampCallbackFunc> clock_of_client = nullptr;
std::atomic<size_t> dropped_records = 0;
std::atomic<bool> delivery_due = false;

// A forked child starts with a new queue: the parent's records are not its own, and the locks may be held.
Queue* queue = [] {
  pthread_atfork(nullptr, nullptr, [] { queue = new Queue; });
  return new Queue;
}();

uint64_t now() {
  if (const auto read_clock = clock_of_client.load()) return read_clock();
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

CUpti_ActivityMemoryKind kind_of(MemoryClass memory_class) {
  switch (memory_class) {
    case MemoryClass::kManaged: return CUPTI_ACTIVITY_MEMORY_KIND_MANAGED;
    case MemoryClass::kPinned: return CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    case MemoryClass::kArray: return CUPTI_ACTIVITY_MEMORY_KIND_ARRAY;
    default: return CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  }
}

Record record_of(const MemoryEvent& event, uint32_t number) {
  Record record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType =
      event.allocated ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  record.memoryKind = kind_of(event.memory_class);
  record.correlationId = number;
  record.address = event.address;
  record.bytes = event.bytes;
  record.timestamp = now();
  record.processId = getpid();
  record.deviceId = event.device;
  record.contextId = event.context;
  record.streamId = CUPTI_INVALID_STREAM_ID;
  record.isAsync = event.memory_class == MemoryClass::kStreamOrdered;
  if (record.isAsync) record.memoryPoolConfig.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL;
  return record;
}

void note(const MemoryEvent& event) {
  const std::lock_guard lock(queue->mutex);
  const uint32_t number = ++queue->events;
  if (settings().cupti_drop_every != 0 && number % settings().cupti_drop_every == 0) {
    ++dropped_records;
    return;
  }
  queue->records.push_back(record_of(event, number));
  if (queue->records.size() >= kRecordsPerDelivery) delivery_due = true;
}

std::vector<Record> take_records() {
  const std::lock_guard lock(queue->mutex);
  delivery_due = false;
  return std::exchange(queue->records, {});
}

// Returns how many of the records fitted in one buffer of the client's.
size_t deliver_some(std::span<const Record> records) {
  if (request_buffer == nullptr) return 0;
  uint8_t* buffer = nullptr;
  size_t bytes = 0;
  size_t most = 0;
  request_buffer.load()(&buffer, &bytes, &most);
  if (buffer == nullptr) return 0;
  const size_t count = std::min({records.size(), bytes / sizeof(Record), most != 0 ? most : SIZE_MAX});
  std::memcpy(buffer, records.data(), count * sizeof(Record));
  complete_buffer.load()(nullptr, 0, buffer, bytes, count * sizeof(Record));
  return count;
}

void deliver() {
  const std::lock_guard lock(queue->delivery);
  const std::vector<Record> records = take_records();
  for (std::span rest(records); !rest.empty();) {
    const size_t count = deliver_some(rest);
    if (count == 0) {
      dropped_records += rest.size();
      return;
    }
    rest = rest.subspan(count);
  }
}

void deliver_if_due() {
  if (delivery_due) deliver();
}

constexpr Observer kObserver{note, deliver_if_due};

CUptiResult set_enabled(CUpti_ActivityKind kind, bool enabled) {
  if (cupti_status() != CUPTI_SUCCESS) return cupti_status();
  if (kind == CUPTI_ACTIVITY_KIND_INVALID) return CUPTI_ERROR_INVALID_KIND;
  if (kind == CUPTI_ACTIVITY_KIND_MEMORY2) observer = enabled ? &kObserver : nullptr;
  return CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (cupti_status() != CUPTI_SUCCESS) return cupti_status();
  complete_buffer = complete;
  request_buffer = request;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return set_enabled(kind, true); }

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return set_enabled(kind, false); }

CUptiResult cuptiActivityFlushAll(uint32_t /*flag*/) {
  if (request_buffer == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  deliver();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes, CUpti_Activity** record) {
  if (buffer == nullptr || record == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  const size_t offset = *record == nullptr ? 0 : reinterpret_cast<uint8_t*>(*record) - buffer + sizeof(Record);
  if (offset + sizeof(Record) > valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(buffer + offset);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t /*stream*/, size_t* dropped) {
  if (dropped == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *dropped = dropped_records.exchange(0);
  return CUPTI_SUCCESS;
}

// PyTorch's profiler calls these. They bear only on kinds of record that are never made here.
CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind, uint64_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind, uint64_t* id) {
  if (id != nullptr) *id = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId, uint8_t) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc read_clock) {
  if (read_clock == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  clock_of_client = read_clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  if (timestamp == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *timestamp = now();
  return CUPTI_SUCCESS;
}

}  // extern "C"
