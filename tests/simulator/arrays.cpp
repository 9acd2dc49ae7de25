// Arrays, mipmapped arrays, and the texture and surface objects that view them.
#include <algorithm>
#include <bit>

#include "state.h"

using namespace simulator;

namespace {

size_t channel_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: throw Failure{CUDA_ERROR_NOT_SUPPORTED};
  }
}

size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned levels) {
  require(shape.Width != 0 && (shape.NumChannels == 1 || shape.NumChannels == 2 || shape.NumChannels == 4));
  // Layers and cube faces do not shrink from level to level.
  const bool layered = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const auto most_levels = std::bit_width(std::max({shape.Width, shape.Height, layered ? 0 : shape.Depth}));
  size_t texels = 0;
  for (unsigned level = 0; level < std::clamp<unsigned>(levels, 1, most_levels); ++level) {
    const auto extent = [](size_t full, unsigned halvings) { return std::max<size_t>(full >> halvings, 1); };
    texels += extent(shape.Width, level) * extent(shape.Height, level) * extent(shape.Depth, layered ? 0 : level);
  }
  return texels * shape.NumChannels * channel_bytes(shape.Format);
}

template <typename Array, typename Descriptor>
CUresult create_array(Array* array, const Descriptor* descriptor, Kind kind = Kind::kArray, unsigned levels = 1) {
  return entry([&] {
    require(array != nullptr && descriptor != nullptr);
    CUDA_ARRAY3D_DESCRIPTOR shape{descriptor->Width, descriptor->Height, 0, descriptor->Format,
                                  descriptor->NumChannels};
    if constexpr (requires { descriptor->Depth; }) {
      shape.Depth = descriptor->Depth;
      shape.Flags = descriptor->Flags;
    }
    Object object = in_current_context(kind, array_bytes(shape, levels));
    if ((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) object.bytes = 0;
    object.device_bytes = object.bytes;
    assign(*array, state().add(object));
  });
}

CUresult create_view(unsigned long long* number, const CUDA_RESOURCE_DESC* resource, Kind kind) {
  return entry([&] {
    const Object view = in_current_context(kind);
    require(number != nullptr && resource != nullptr);
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY) {
      state().find(handle_of(resource->res.array.hArray), Kind::kArray, CUDA_ERROR_INVALID_VALUE);
    } else {
      require(kind == Kind::kTextureObject);
    }
    auto& views = state().numbered[{view.owner, kind}];
    *number = 1;
    for (auto taken = views.begin(); taken != views.end() && taken->first == *number; ++taken) ++*number;
    views[*number] = state().add(view);
  });
}

CUresult destroy_view(uint64_t number, Kind kind) {
  return entry([&] {
    const auto view = state().numbered[{in_current_context(kind).owner, kind}].extract(number);
    require(!view.empty());
    state().remove(view.mapped());
  });
}

}  // namespace

extern "C" {

CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR_v1* shape) { return create_array(array, shape); }

CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* shape) { return create_array(array, shape); }

CUresult cuArray3DCreate(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR_v1* shape) { return create_array(array, shape); }

CUresult cuArray3DCreate_v2(CUarray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape) { return create_array(array, shape); }

CUresult cuArrayDestroy(CUarray array) { return destroy(array, Kind::kArray); }

CUresult cuMipmappedArrayCreate(CUmipmappedArray* array, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels) {
  return create_array(array, shape, Kind::kMipmappedArray, levels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array) { return destroy(array, Kind::kMipmappedArray); }

CUresult cuTexObjectCreate(CUtexObject* texture, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC*,
                           const CUDA_RESOURCE_VIEW_DESC*) {
  return create_view(texture, resource, Kind::kTextureObject);
}

CUresult cuTexObjectDestroy(CUtexObject texture) { return destroy_view(texture, Kind::kTextureObject); }

CUresult cuSurfObjectCreate(CUsurfObject* surface, const CUDA_RESOURCE_DESC* resource) {
  return create_view(surface, resource, Kind::kSurfaceObject);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface) { return destroy_view(surface, Kind::kSurfaceObject); }

}  // extern "C"
