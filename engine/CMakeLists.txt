file(GLOB sources CONFIGURE_DEPENDS core/*.cpp memory/*.cpp device/cpu/*.cpp schedule/*.cpp array/*.cpp nn/*.cpp
     expression/*.cpp grid/*.cpp forecast/*.cpp)
add_library(spillway_engine OBJECT ${sources})
spillway_add_kernels(spillway_engine device/*.cu array/*.cu nn/*.cu)
spillway_add_kernels(spillway_engine EXACT expression/*.cu grid/*.cu)
target_link_libraries(spillway_engine PUBLIC fmt::fmt Threads::Threads PRIVATE system::dnnl OpenMP::OpenMP_CXX)

# A kernel's loop vectorises only once its flags are tested outside it, which GCC does for short bodies alone.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(spillway_engine PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler> --param=max-unswitch-insns=500)
endif()

if(spillway_has_cuda)
  file(GLOB cuda_sources CONFIGURE_DEPENDS device/cuda/*.cpp device/cuda/*.cu)
  target_sources(spillway_engine PRIVATE ${cuda_sources})
  target_link_libraries(spillway_engine PRIVATE CUDA::cudart ${CMAKE_DL_LIBS})
  set_source_files_properties(device/cuda/cuda_device.cpp PROPERTIES
                              COMPILE_DEFINITIONS SPILLWAY_CUDA_ARCHITECTURES="${spillway_cuda_architectures}")
else()
  target_sources(spillway_engine PRIVATE device/no_cuda.cpp)
endif()
