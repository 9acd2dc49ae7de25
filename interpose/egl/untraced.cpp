// The functions of EGL that make or keep objects and are not traced.
#include "interpose/hook/passage.h"

namespace gpuleak {

constexpr const char* kNative = "the buffer is another system's, and is released there";
GPULEAK_UNTRACED(eglCreateNativeClientBufferANDROID, kNative);
GPULEAK_UNTRACED(eglCreateWaylandBufferFromImageWL, kNative);

constexpr const char* kExported =
    "the image counts as freed once it is destroyed, although the export keeps its memory";
GPULEAK_UNTRACED(eglExportDMABUFImageMESA, kExported);
GPULEAK_UNTRACED(eglExportDRMImageMESA, kExported);

constexpr const char* kFrames = "the frames of a stream are not counted";
GPULEAK_UNTRACED(eglStreamAcquireImageNV, kFrames);
GPULEAK_UNTRACED(eglStreamReleaseImageNV, kFrames);
GPULEAK_UNTRACED(eglStreamConsumerAcquireKHR, kFrames);
GPULEAK_UNTRACED(eglStreamConsumerReleaseKHR, kFrames);
GPULEAK_UNTRACED(eglStreamConsumerAcquireAttribKHR, kFrames);
GPULEAK_UNTRACED(eglStreamConsumerReleaseAttribKHR, kFrames);

}  // namespace gpuleak
