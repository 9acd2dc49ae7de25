// Arrays, and the texture and surface objects that view them. Bytes are those of the elements, without padding.
#include <algorithm>

#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

using enum Resource;

uint64_t element_bits(CUarray_format format, unsigned channels) {
  const auto between = [format](CUarray_format first, CUarray_format last) {
    return format >= first && format <= last;
  };
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 8 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 32 * channels;
    case CU_AD_FORMAT_NV12: return 12;
    case CU_AD_FORMAT_P010:
    case CU_AD_FORMAT_P016: return 24;
    case CU_AD_FORMAT_NV16:
    case CU_AD_FORMAT_YUY2: return 16;
    case CU_AD_FORMAT_BC1_UNORM:
    case CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM:
    case CU_AD_FORMAT_BC4_SNORM: return 4;
    default: break;
  }
  if (between(CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 8;
  if (between(CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4)) return 8 * channels;
  if (between(CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4)) return 8 * channels;
  if (between(CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4)) return 16 * channels;
  return 32;
}

uint64_t array_bytes(const auto& shape, unsigned levels) {
  uint64_t width = shape.Width, height = std::max<uint64_t>(shape.Height, 1), depth = 1;
  bool layered = false;
  if constexpr (requires { shape.Depth; }) {
    // Sparse and deferred arrays get their memory from cuMemCreate, where it is counted.
    if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
    depth = std::max<uint64_t>(shape.Depth, 1);
    layered = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  }
  uint64_t elements = width * height * depth;
  for (; levels > 1 && std::max({width, height, layered ? 1 : depth}) > 1; --levels) {
    width = std::max<uint64_t>(width / 2, 1);
    height = std::max<uint64_t>(height / 2, 1);
    if (!layered) depth = std::max<uint64_t>(depth / 2, 1);
    elements += width * height * depth;
  }
  return elements * element_bits(shape.Format, shape.NumChannels) / 8;
}

constexpr auto kCreatesArray = [](CudaAllocation& call, CUarray* out, const auto* shape) {
  call.allocate(array, out, array_bytes(*shape, 1));
};

}  // namespace

CUDA_ALLOCATION(cuArrayCreate, 2000, , kCreatesArray);
CUDA_ALLOCATION(cuArrayCreate, 3020, _v2, kCreatesArray);
CUDA_ALLOCATION(cuArray3DCreate, 2000, , kCreatesArray);
CUDA_ALLOCATION(cuArray3DCreate, 3020, _v2, kCreatesArray);
CUDA_RELEASE(cuArrayDestroy, 2000, , kDestroys<array>);
CUDA_ALLOCATION(cuMipmappedArrayCreate, 5000, ,
                [](CudaAllocation& call, auto* out, const auto* shape, unsigned levels) {
                  call.allocate(array, out, array_bytes(*shape, levels));
                });
CUDA_HOOK(cuExternalMemoryGetMappedMipmappedArray, 10000, , kCreates<array>);
CUDA_RELEASE(cuMipmappedArrayDestroy, 5000, , kDestroys<array>);

CUDA_HOOK(cuTexObjectCreate, 5000, , kCreates<texture_object>);
CUDA_RELEASE(cuTexObjectDestroy, 5000, , kDestroys<texture_object>);
CUDA_HOOK(cuSurfObjectCreate, 5000, , kCreates<surface_object>);
CUDA_RELEASE(cuSurfObjectDestroy, 5000, , kDestroys<surface_object>);

}  // namespace gpuleak
