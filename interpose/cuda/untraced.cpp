// The functions of CUDA and its neighbours that make or keep objects and are not traced.
#include "interpose/hook/passage.h"

// Whichever form the resolver gives can be passed through, so a newer one needs no row.
#define CUDA_UNTRACED(family, reason) GPULEAK_UNTRACED_AS(family, Variant{#family}, reason)
#define CUDA_UNTRACED_FORM(family, since, suffix, reason)                                                         \
  GPULEAK_UNTRACED_AS(family##suffix,                                                                             \
                      (Variant{#family, since, std::string_view(#suffix).find("_pt") != std::string_view::npos}), \
                      reason)

namespace gpuleak {

constexpr const char* kOldInterop = "registrations of the GL interface from before CUDA 3.0 are not counted";
CUDA_UNTRACED(cuGLRegisterBufferObject, kOldInterop);
CUDA_UNTRACED(cuGLUnregisterBufferObject, kOldInterop);
CUDA_UNTRACED(cuGLMapBufferObject, kOldInterop);
CUDA_UNTRACED_FORM(cuGLMapBufferObject, 3020, _v2, kOldInterop);
CUDA_UNTRACED_FORM(cuGLMapBufferObject, 7000, _v2_ptds, kOldInterop);
CUDA_UNTRACED(cuGLMapBufferObjectAsync, kOldInterop);
CUDA_UNTRACED_FORM(cuGLMapBufferObjectAsync, 3020, _v2, kOldInterop);
CUDA_UNTRACED_FORM(cuGLMapBufferObjectAsync, 7000, _v2_ptsz, kOldInterop);
CUDA_UNTRACED(cuGLUnmapBufferObject, kOldInterop);
CUDA_UNTRACED(cuGLUnmapBufferObjectAsync, kOldInterop);

constexpr const char* kStreams = "the connections and frames of an EGL stream are not counted";
CUDA_UNTRACED(cuEGLStreamConsumerConnect, kStreams);
CUDA_UNTRACED(cuEGLStreamConsumerConnectWithFlags, kStreams);
CUDA_UNTRACED(cuEGLStreamConsumerDisconnect, kStreams);
CUDA_UNTRACED(cuEGLStreamConsumerAcquireFrame, kStreams);
CUDA_UNTRACED(cuEGLStreamConsumerReleaseFrame, kStreams);
CUDA_UNTRACED(cuEGLStreamProducerConnect, kStreams);
CUDA_UNTRACED(cuEGLStreamProducerDisconnect, kStreams);

constexpr const char* kTextureReference = "texture references, which CUDA 12 removed from the runtime, are not counted";
CUDA_UNTRACED(cuTexRefCreate, kTextureReference);
CUDA_UNTRACED(cuTexRefDestroy, kTextureReference);

constexpr const char* kByAddress =
    "memory that is bound by its address counts as freed once it is unmapped and released";
CUDA_UNTRACED(cuMulticastBindAddr, kByAddress);
CUDA_UNTRACED_FORM(cuMulticastBindAddr, 13010, _v2, kByAddress);

constexpr const char* kEndpoint = "logical endpoints are not counted, nor the memory that they keep alive";
CUDA_UNTRACED(cuLogicalEndpointCreate, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointDestroy, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointImport, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointBindAddr, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointBindMem, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointUnbind, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointIdReserve, kEndpoint);
CUDA_UNTRACED(cuLogicalEndpointIdRelease, kEndpoint);

constexpr const char* kExported = "the memory counts as freed once it is released, although the export may keep it";
CUDA_UNTRACED(cuMemExportToShareableHandle, kExported);

constexpr const char* kEncoder = "the video encoder's sessions and buffers show only in the driver's meter";
GPULEAK_UNTRACED(NvEncodeAPICreateInstance, kEncoder);

constexpr const char* kOptix = "OptiX's contexts, modules and pipelines show only in the driver's meter";
GPULEAK_UNTRACED(optixQueryFunctionTable, kOptix);

}  // namespace gpuleak
