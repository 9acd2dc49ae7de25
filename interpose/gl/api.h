// GL's types and prototypes, and the targets that objects are bound to.
#pragma once

#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <GL/glext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuleak {

// The first versions that have something, as 10 * major + minor.
struct Since {
  uint8_t desktop, es;
};
inline constexpr uint8_t kNever = UINT8_MAX;

struct Target {
  GLenum target, binding;
  Since since;
};

inline constexpr GLenum kExternalTexture = 0x8d65;  // only in the headers of ES

// The first row of each stands for every other target, such as a proxy, which holds no storage of the program's.
inline constexpr auto kTextureTargets = std::to_array<Target>({
    {GL_NONE, GL_NONE, {kNever, kNever}},
    {GL_TEXTURE_2D, GL_TEXTURE_BINDING_2D, {11, 11}},
    {GL_TEXTURE_CUBE_MAP, GL_TEXTURE_BINDING_CUBE_MAP, {13, 20}},
    {GL_TEXTURE_2D_ARRAY, GL_TEXTURE_BINDING_2D_ARRAY, {30, 30}},
    {GL_TEXTURE_3D, GL_TEXTURE_BINDING_3D, {12, 30}},
    {GL_TEXTURE_1D, GL_TEXTURE_BINDING_1D, {11, kNever}},
    {GL_TEXTURE_1D_ARRAY, GL_TEXTURE_BINDING_1D_ARRAY, {30, kNever}},
    {GL_TEXTURE_RECTANGLE, GL_TEXTURE_BINDING_RECTANGLE, {31, kNever}},
    {GL_TEXTURE_CUBE_MAP_ARRAY, GL_TEXTURE_BINDING_CUBE_MAP_ARRAY, {40, 32}},
    {GL_TEXTURE_BUFFER, GL_TEXTURE_BINDING_BUFFER, {31, 32}},
    {GL_TEXTURE_2D_MULTISAMPLE, GL_TEXTURE_BINDING_2D_MULTISAMPLE, {32, 31}},
    {GL_TEXTURE_2D_MULTISAMPLE_ARRAY, GL_TEXTURE_BINDING_2D_MULTISAMPLE_ARRAY, {32, 32}},
    {kExternalTexture, GL_NONE, {kNever, kNever}},
});

inline constexpr auto kBufferTargets = std::to_array<Target>({
    {GL_NONE, GL_NONE, {kNever, kNever}},
    {GL_ARRAY_BUFFER, GL_ARRAY_BUFFER_BINDING, {15, 11}},
    {GL_ELEMENT_ARRAY_BUFFER, GL_ELEMENT_ARRAY_BUFFER_BINDING, {15, 11}},
    {GL_UNIFORM_BUFFER, GL_UNIFORM_BUFFER_BINDING, {31, 30}},
    {GL_SHADER_STORAGE_BUFFER, GL_SHADER_STORAGE_BUFFER_BINDING, {43, 31}},
    {GL_PIXEL_PACK_BUFFER, GL_PIXEL_PACK_BUFFER_BINDING, {21, 30}},
    {GL_PIXEL_UNPACK_BUFFER, GL_PIXEL_UNPACK_BUFFER_BINDING, {21, 30}},
    {GL_COPY_READ_BUFFER, GL_COPY_READ_BUFFER_BINDING, {31, 30}},
    {GL_COPY_WRITE_BUFFER, GL_COPY_WRITE_BUFFER_BINDING, {31, 30}},
    {GL_TEXTURE_BUFFER, GL_TEXTURE_BUFFER_BINDING, {31, 32}},
    {GL_TRANSFORM_FEEDBACK_BUFFER, GL_TRANSFORM_FEEDBACK_BUFFER_BINDING, {30, 30}},
    {GL_DRAW_INDIRECT_BUFFER, GL_DRAW_INDIRECT_BUFFER_BINDING, {40, 31}},
    {GL_DISPATCH_INDIRECT_BUFFER, GL_DISPATCH_INDIRECT_BUFFER_BINDING, {43, 31}},
    {GL_ATOMIC_COUNTER_BUFFER, GL_ATOMIC_COUNTER_BUFFER_BINDING, {42, 31}},
    {GL_QUERY_BUFFER, GL_QUERY_BUFFER_BINDING, {44, kNever}},
    {GL_PARAMETER_BUFFER, GL_PARAMETER_BUFFER_BINDING, {46, kNever}},
});

constexpr bool is_cube_face(GLenum target) {
  return target >= GL_TEXTURE_CUBE_MAP_POSITIVE_X && target <= GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
}

constexpr bool is_multisample(GLenum target) {
  return target == GL_TEXTURE_2D_MULTISAMPLE || target == GL_TEXTURE_2D_MULTISAMPLE_ARRAY;
}

template <size_t kSize>
constexpr size_t slot_in(const std::array<Target, kSize>& targets, GLenum target) {
  for (size_t slot = 1; slot < kSize; ++slot)
    if (targets[slot].target == target) return slot;
  return 0;
}
constexpr size_t texture_slot(GLenum target) {
  return slot_in(kTextureTargets, is_cube_face(target) ? GL_TEXTURE_CUBE_MAP : target);
}
constexpr size_t buffer_slot(GLenum target) { return slot_in(kBufferTargets, target); }

}  // namespace gpuleak
