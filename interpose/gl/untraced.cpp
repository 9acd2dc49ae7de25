// The functions of GL and GLX that make, keep or size objects and are not traced.
#include "interpose/hook/passage.h"

namespace gpuleak {

constexpr const char* kSparse = "sparse objects count at their full size, whatever is committed";
GPULEAK_UNTRACED(glBufferPageCommitmentARB, kSparse);
GPULEAK_UNTRACED(glBufferPageCommitmentMemNV, kSparse);
GPULEAK_UNTRACED(glNamedBufferPageCommitmentARB, kSparse);
GPULEAK_UNTRACED(glNamedBufferPageCommitmentEXT, kSparse);
GPULEAK_UNTRACED(glNamedBufferPageCommitmentMemNV, kSparse);
GPULEAK_UNTRACED(glTexPageCommitmentARB, kSparse);
GPULEAK_UNTRACED(glTexPageCommitmentEXT, kSparse);
GPULEAK_UNTRACED(glTexPageCommitmentMemNV, kSparse);
GPULEAK_UNTRACED(glTexturePageCommitmentEXT, kSparse);
GPULEAK_UNTRACED(glTexturePageCommitmentMemNV, kSparse);

constexpr const char* kNoBytes = "the object is counted, but not the bytes that this call gives it";
GPULEAK_UNTRACED(glBufferStorageExternalEXT, kNoBytes);
GPULEAK_UNTRACED(glNamedBufferStorageExternalEXT, kNoBytes);
GPULEAK_UNTRACED(glCompressedMultiTexImage1DEXT, kNoBytes);
GPULEAK_UNTRACED(glCompressedMultiTexImage2DEXT, kNoBytes);
GPULEAK_UNTRACED(glCompressedMultiTexImage3DEXT, kNoBytes);
GPULEAK_UNTRACED(glCopyMultiTexImage1DEXT, kNoBytes);
GPULEAK_UNTRACED(glCopyMultiTexImage2DEXT, kNoBytes);
GPULEAK_UNTRACED(glMultiTexImage1DEXT, kNoBytes);
GPULEAK_UNTRACED(glMultiTexImage2DEXT, kNoBytes);
GPULEAK_UNTRACED(glMultiTexImage3DEXT, kNoBytes);
GPULEAK_UNTRACED(glGenerateMultiTexMipmapEXT, kNoBytes);
GPULEAK_UNTRACED(glImportMemoryWin32HandleEXT, kNoBytes);
GPULEAK_UNTRACED(glImportMemoryWin32NameEXT, kNoBytes);
GPULEAK_UNTRACED(glNamedRenderbufferStorageMultisampleAdvancedAMD, kNoBytes);
GPULEAK_UNTRACED(glNamedRenderbufferStorageMultisampleCoverageEXT, kNoBytes);
GPULEAK_UNTRACED(glRenderbufferStorageMultisampleAPPLE, kNoBytes);
GPULEAK_UNTRACED(glRenderbufferStorageMultisampleAdvancedAMD, kNoBytes);
GPULEAK_UNTRACED(glRenderbufferStorageMultisampleCoverageNV, kNoBytes);
GPULEAK_UNTRACED(glRenderbufferStorageMultisampleIMG, kNoBytes);
GPULEAK_UNTRACED(glTexImage2DMultisampleCoverageNV, kNoBytes);
GPULEAK_UNTRACED(glTexImage3DMultisampleCoverageNV, kNoBytes);
GPULEAK_UNTRACED(glTexImage4DSGIS, kNoBytes);
GPULEAK_UNTRACED(glTexStorageAttribs2DEXT, kNoBytes);
GPULEAK_UNTRACED(glTexStorageAttribs3DEXT, kNoBytes);
GPULEAK_UNTRACED(glTexStorageSparseAMD, kNoBytes);
GPULEAK_UNTRACED(glTextureStorageSparseAMD, kNoBytes);
GPULEAK_UNTRACED(glTextureImage2DMultisampleCoverageNV, kNoBytes);
GPULEAK_UNTRACED(glTextureImage2DMultisampleNV, kNoBytes);
GPULEAK_UNTRACED(glTextureImage3DMultisampleCoverageNV, kNoBytes);
GPULEAK_UNTRACED(glTextureImage3DMultisampleNV, kNoBytes);

constexpr const char* kNoHold = "what this call attaches counts as freed once it is deleted";
GPULEAK_UNTRACED(glFramebufferTexture2DDownsampleIMG, kNoHold);
GPULEAK_UNTRACED(glFramebufferTexture2DMultisampleEXT, kNoHold);
GPULEAK_UNTRACED(glFramebufferTexture2DMultisampleIMG, kNoHold);
GPULEAK_UNTRACED(glFramebufferTextureLayerDownsampleIMG, kNoHold);
GPULEAK_UNTRACED(glFramebufferTextureMultisampleMultiviewOVR, kNoHold);
GPULEAK_UNTRACED(glMultiTexBufferEXT, kNoHold);
GPULEAK_UNTRACED(glMultiTexRenderbufferEXT, kNoHold);
GPULEAK_UNTRACED(glTexRenderbufferNV, kNoHold);
GPULEAK_UNTRACED(glTextureRenderbufferEXT, kNoHold);
GPULEAK_UNTRACED(glBufferAttachMemoryNV, kNoHold);
GPULEAK_UNTRACED(glNamedBufferAttachMemoryNV, kNoHold);
GPULEAK_UNTRACED(glTexAttachMemoryNV, kNoHold);
GPULEAK_UNTRACED(glTextureAttachMemoryNV, kNoHold);
GPULEAK_UNTRACED(glBindVideoCaptureStreamBufferNV, kNoHold);
GPULEAK_UNTRACED(glBindVideoCaptureStreamTextureNV, kNoHold);

constexpr const char* kVendorObject = "the objects of this vendor's extension are not counted";
GPULEAK_UNTRACED(glCreateCommandListsNV, kVendorObject);
GPULEAK_UNTRACED(glDeleteCommandListsNV, kVendorObject);
GPULEAK_UNTRACED(glCreateStatesNV, kVendorObject);
GPULEAK_UNTRACED(glDeleteStatesNV, kVendorObject);
GPULEAK_UNTRACED(glCreatePerfQueryINTEL, kVendorObject);
GPULEAK_UNTRACED(glDeletePerfQueryINTEL, kVendorObject);
GPULEAK_UNTRACED(glCreateProgressFenceNVX, kVendorObject);
GPULEAK_UNTRACED(glGenAsyncMarkersSGIX, kVendorObject);
GPULEAK_UNTRACED(glDeleteAsyncMarkersSGIX, kVendorObject);
GPULEAK_UNTRACED(glGenFencesAPPLE, kVendorObject);
GPULEAK_UNTRACED(glDeleteFencesAPPLE, kVendorObject);
GPULEAK_UNTRACED(glGenFencesNV, kVendorObject);
GPULEAK_UNTRACED(glDeleteFencesNV, kVendorObject);
GPULEAK_UNTRACED(glGenFragmentShadersATI, kVendorObject);
GPULEAK_UNTRACED(glBindFragmentShaderATI, kVendorObject);
GPULEAK_UNTRACED(glDeleteFragmentShaderATI, kVendorObject);
GPULEAK_UNTRACED(glGenNamesAMD, kVendorObject);
GPULEAK_UNTRACED(glDeleteNamesAMD, kVendorObject);
GPULEAK_UNTRACED(glGenOcclusionQueriesNV, kVendorObject);
GPULEAK_UNTRACED(glDeleteOcclusionQueriesNV, kVendorObject);
GPULEAK_UNTRACED(glGenPathsNV, kVendorObject);
GPULEAK_UNTRACED(glDeletePathsNV, kVendorObject);
GPULEAK_UNTRACED(glGenPerfMonitorsAMD, kVendorObject);
GPULEAK_UNTRACED(glDeletePerfMonitorsAMD, kVendorObject);
GPULEAK_UNTRACED(glGenQueryResourceTagNV, kVendorObject);
GPULEAK_UNTRACED(glDeleteQueryResourceTagNV, kVendorObject);
GPULEAK_UNTRACED(glGenSymbolsEXT, kVendorObject);
GPULEAK_UNTRACED(glGenVertexShadersEXT, kVendorObject);
GPULEAK_UNTRACED(glBindVertexShaderEXT, kVendorObject);
GPULEAK_UNTRACED(glDeleteVertexShaderEXT, kVendorObject);
GPULEAK_UNTRACED(glNewObjectBufferATI, kVendorObject);
GPULEAK_UNTRACED(glFreeObjectBufferATI, kVendorObject);
GPULEAK_UNTRACED(glVDPAURegisterOutputSurfaceNV, kVendorObject);
GPULEAK_UNTRACED(glVDPAURegisterVideoSurfaceNV, kVendorObject);
GPULEAK_UNTRACED(glVDPAURegisterVideoSurfaceWithPictureStructureNV, kVendorObject);
GPULEAK_UNTRACED(glVDPAUUnregisterSurfaceNV, kVendorObject);
GPULEAK_UNTRACED(glXCreateGLXVideoSourceSGIX, kVendorObject);
GPULEAK_UNTRACED(glXDestroyGLXVideoSourceSGIX, kVendorObject);
GPULEAK_UNTRACED(glXDestroyHyperpipeConfigSGIX, kVendorObject);

constexpr const char* kShaderText = "the text of shader includes is not counted";
GPULEAK_UNTRACED(glNamedStringARB, kShaderText);
GPULEAK_UNTRACED(glDeleteNamedStringARB, kShaderText);

constexpr const char* kOtherContext = "such a context is not counted, and calls in it are seen only in part";
GPULEAK_UNTRACED(glXCreateAssociatedContextAMD, kOtherContext);
GPULEAK_UNTRACED(glXCreateAssociatedContextAttribsAMD, kOtherContext);
GPULEAK_UNTRACED(glXDeleteAssociatedContextAMD, kOtherContext);
GPULEAK_UNTRACED(glXMakeAssociatedContextCurrentAMD, kOtherContext);
GPULEAK_UNTRACED(glXImportContextEXT, kOtherContext);
GPULEAK_UNTRACED(glXFreeContextEXT, kOtherContext);

constexpr const char* kWindow = "a window's buffers are the X server's, and go with the window";
GPULEAK_UNTRACED(glXCreateWindow, kWindow);
GPULEAK_UNTRACED(glXDestroyWindow, kWindow);

}  // namespace gpuleak
