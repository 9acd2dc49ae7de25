// Decoders of libnvcuvid. Its header is not part of the toolkit, and only the handle matters here.
#include "interpose/cuda/cuda_call.h"

namespace gpuleak {

using CreateDecoder = CUresult (*)(void** decoder, void* description);
using DestroyDecoder = CUresult (*)(void* decoder);

GPULEAK_HOOK(cuvidCreateDecoder, CreateDecoder, CudaMemoryCall, {}, kCreates<Resource::video_decoder>);
GPULEAK_HOOK(cuvidDestroyDecoder, DestroyDecoder, CudaRelease, {}, kDestroys<Resource::video_decoder>);

}  // namespace gpuleak
