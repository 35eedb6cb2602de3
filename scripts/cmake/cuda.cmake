# Adds .cu files to a target. Without CUDA they are C++. With EXACT, no multiply and add are fused, so that every
# vector lane and both devices give the same bits.
function(spillway_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 given "EXACT" "" "")
  file(GLOB kernels CONFIGURE_DEPENDS ${given_UNPARSED_ARGUMENTS})
  target_sources(${target} PRIVATE ${kernels})
  set(exact_options --fmad=false -Xcompiler=-ffp-contract=off)
  if(NOT spillway_has_cuda)
    set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
    set(exact_options -ffp-contract=off)
  endif()
  if(SPILLWAY_SANITIZE STREQUAL "address")
    set_source_files_properties(${kernels} PROPERTIES COMPILE_FLAGS -O1)  # The rest is quicker built than optimised.
  endif()
  if(given_EXACT)
    set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${exact_options}")
  endif()
endfunction()

# Sets spillway_has_cuda, and enables the CUDA language where it is true.
set(spillway_has_cuda OFF)
if(NOT SPILLWAY_CUDA STREQUAL "OFF")
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(spillway_has_cuda ON)
  elseif(NOT SPILLWAY_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "nvcc 12 or later was not found. scripts/setup.sh --cuda 12 fetches it.")
  elseif(EXISTS /dev/nvidiactl OR EXISTS /usr/lib/wsl/lib/libcuda.so.1)
    message(WARNING "This machine has an NVIDIA card but no nvcc 12 or later, so the build will use the CPU alone. "
                    "scripts/setup.sh fetches nvcc; -DSPILLWAY_CUDA=OFF silences this.")
  endif()
endif()

if(NOT spillway_has_cuda)
  message(STATUS "Spillway: CPU only")
  return()
endif()

# Machine code serves later cards of the same generation; the PTX of the last entry serves all the others.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
    set(architectures 80-real 90-real 100-real 120-real 75)
  elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    set(architectures 50-real 60-real 70-real 80-real 90-real 100-real 120-real 75)
  else()
    set(architectures 50-real 60-real 70-real 80-real 90-real 75)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU architectures")
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)

# CMake 3.25 does not know C++20 for nvcc, so the flag is passed by hand.
unset(CMAKE_CUDA_STANDARD_DEFAULT)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--ftz=$<IF:$<BOOL:$<TARGET_PROPERTY:SPILLWAY_SUBNORMALS>>,false,true>;-lineinfo;-Wno-deprecated-gpu-targets>")

list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+).*" "sm_\\1" OUTPUT_VARIABLE architecture_names)
list(SORT architecture_names COMPARE NATURAL)
list(JOIN architecture_names " " spillway_cuda_architectures)
message(STATUS "Spillway: CUDA ${CUDAToolkit_VERSION} for ${spillway_cuda_architectures}")
