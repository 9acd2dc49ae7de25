# gpuleak_cuda_headers: the CUDA 13, NVML and CUPTI headers, from a toolkit or from what scripts/setup unpacks.
# Also sets GPULEAK_CUDA_ROOT, the folder that holds include/ and cudart's lib/ or lib64/.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/locate" cuda
                OUTPUT_VARIABLE located_cuda OUTPUT_STRIP_TRAILING_WHITESPACE)
if(SKBUILD)
  find_path(GPULEAK_CUDA_ROOT include/cudaTypedefs.h PATH_SUFFIXES nvidia/cu13 NO_CMAKE_SYSTEM_PATH)
endif()
if(NOT GPULEAK_CUDA_ROOT)
  set(GPULEAK_CUDA_ROOT "${located_cuda}" CACHE PATH "Folder that holds include/cuda.h" FORCE)
endif()
if(NOT EXISTS "${GPULEAK_CUDA_ROOT}/include/cudaTypedefs.h")
  message(FATAL_ERROR "No CUDA 13 headers were found. Run scripts/setup, or set CUDA_HOME to a CUDA 13 toolkit.")
endif()

add_library(gpuleak_cuda_headers INTERFACE)
target_include_directories(gpuleak_cuda_headers SYSTEM INTERFACE "${GPULEAK_CUDA_ROOT}/include")

# A toolkit may come without these two, and NVIDIA packages each on its own.
foreach(name nvml cupti)
  if(NOT EXISTS "${GPULEAK_CUDA_ROOT}/include/${name}.h")
    execute_process(COMMAND ${CMAKE_COMMAND} -E env "CUDA_HOME=${GPULEAK_CUDA_ROOT}"
                            "${PROJECT_SOURCE_DIR}/scripts/locate" ${name}
                    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT folder)
      message(FATAL_ERROR "${name}.h was not found. Run scripts/setup.")
    endif()
    target_include_directories(gpuleak_cuda_headers SYSTEM INTERFACE "${folder}")
  endif()
endforeach()
