// The version, the error texts and the one subscriber, whose callback is never called.
#include <atomic>

#include "status.h"

using namespace simulator;

namespace {

std::atomic<bool> subscribed = false;

CUpti_SubscriberHandle only_subscriber() { return reinterpret_cast<CUpti_SubscriberHandle>(&subscribed); }

CUptiResult check_subscriber(CUpti_SubscriberHandle subscriber) {
  return subscribed && subscriber == only_subscriber() ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

const char* name_of(CUptiResult result) {
#define NAME(result) \
  case result: return #result " (simulated CUPTI)"
  switch (result) {
    NAME(CUPTI_SUCCESS);
    NAME(CUPTI_ERROR_INVALID_PARAMETER);
    NAME(CUPTI_ERROR_INVALID_OPERATION);
    NAME(CUPTI_ERROR_INVALID_KIND);
    NAME(CUPTI_ERROR_MAX_LIMIT_REACHED);
    NAME(CUPTI_ERROR_NOT_SUPPORTED);
    NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    NAME(CUPTI_ERROR_UNKNOWN);
    default: return nullptr;
  }
#undef NAME
}

}  // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  if (version == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  if (text == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *text = name_of(result);
  return *text != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc, void* /*user_data*/) {
  if (subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (cupti_status() != CUPTI_SUCCESS) return cupti_status();
  if (subscribed.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  *subscriber = only_subscriber();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  const CUptiResult result = check_subscriber(subscriber);
  if (result == CUPTI_SUCCESS) subscribed = false;
  return result;
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain, CUpti_CallbackId) {
  return check_subscriber(subscriber);
}

CUptiResult cuptiEnableDomain(uint32_t, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain) {
  return check_subscriber(subscriber);
}

}  // extern "C"
