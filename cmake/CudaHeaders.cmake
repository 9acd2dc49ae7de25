# gpuleak_cuda_headers: the CUDA 13 headers, from a toolkit or from the NVIDIA packages that scripts/setup unpacks.
# Also sets GPULEAK_CUDA_ROOT, the folder that holds include/ and cudart's lib/ or lib64/.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/locate" cuda
                OUTPUT_VARIABLE located_cuda OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT GPULEAK_CUDA_ROOT)
  set(GPULEAK_CUDA_ROOT "${located_cuda}" CACHE PATH "Folder that holds include/cuda.h" FORCE)
endif()
if(NOT EXISTS "${GPULEAK_CUDA_ROOT}/include/cudaTypedefs.h")
  message(FATAL_ERROR "No CUDA 13 headers were found. Run scripts/setup, or set CUDA_HOME to a CUDA 13 toolkit.")
endif()

add_library(gpuleak_cuda_headers INTERFACE)
target_include_directories(gpuleak_cuda_headers SYSTEM INTERFACE "${GPULEAK_CUDA_ROOT}/include")
