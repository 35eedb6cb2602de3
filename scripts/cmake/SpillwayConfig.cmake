# Gives the target Spillway::spillway.
include(${CMAKE_CURRENT_LIST_DIR}/SpillwayTargets.cmake)

# A program's kernels and the library's share one CUDA runtime.
if(NOT DEFINED CMAKE_CUDA_RUNTIME_LIBRARY)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()
